-- Lanes that were retired and have not run since.
CREATE OR REPLACE VIEW stored.retired AS
SELECT DISTINCT case_name, gpu, branch, true AS retired
FROM stored.lane l JOIN stored.case USING (case_name, gpu) JOIN stored.retired_case r USING (case_id)
WHERE l.last_run <= r.last_run;

-- Each case that has runs, with the workload that it last ran well.
CREATE OR REPLACE VIEW stored.current_case AS
SELECT arg_min(case_id, (added, case_id)) AS case_id, case_name, gpu,
    arg_max(COLUMNS(['family', 'team', 'model', 'input_len', 'output_len', 'concurrency',
        'request_rate', 'gpu_count']), (ran_well, coalesce(latest, '-infinity'), case_id)),
    max(latest) AS last_run_time
FROM stored.case GROUP BY case_name, gpu HAVING last_run_time IS NOT NULL;
