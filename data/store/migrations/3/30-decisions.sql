-- The incident that a finding was first filed under. It gets that id back when a merge comes apart.
ALTER TABLE stored.finding ADD COLUMN first_incident_id BIGINT;
UPDATE stored.finding SET first_incident_id = incident_id;
-- The row of `stored.case` that its first run had, which it goes with when an alias is taken back.
ALTER TABLE stored.finding ADD COLUMN case_id BIGINT;

-- The name of the sweep that an exclusion was given, which covers its late workloads too.
ALTER TABLE stored.exclusion ADD COLUMN sweep VARCHAR;

-- In both tables, a row with no `last_run` takes the earlier ones back.
CREATE OR REPLACE TABLE stored.retired_case AS
SELECT case_id, r.last_run, coalesce(max(retire_time), r.last_run) AS retire_time,
    arg_max(who, retire_time) AS who
FROM stored.retired_case r LEFT JOIN stored.case c USING (case_id)
LEFT JOIN stored.retirement told ON told.last_run = r.last_run
    OR told.case_name IS NULL AND told.gpu = c.gpu OR told.case_name = c.case_name
GROUP BY case_id, r.last_run;
