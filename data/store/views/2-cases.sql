-- Lanes that were retired and have not run since.
CREATE OR REPLACE VIEW stored.retired AS
SELECT DISTINCT l.case_name, l.gpu, l.branch, true AS retired
FROM stored.lane l JOIN stored.retirement r
    ON l.case_name = coalesce(r.case_name, l.case_name) AND l.gpu = coalesce(r.gpu, l.gpu)
    AND l.last_run <= r.last_run;
