-- Lanes that were retired and have not run since, with who retired them and when.
CREATE OR REPLACE VIEW stored.retired AS
SELECT case_name, gpu, branch, true AS retired, max(retire_time) AS retire_time,
    arg_max(who, retire_time) AS retired_by
FROM (
    SELECT case_name, gpu, l.branch, retire_time, who
    FROM stored.lane l JOIN stored.case USING (case_name, gpu)
    JOIN stored.retired_case r USING (case_id) WHERE coalesce(r.branch = l.branch, true)
    QUALIFY l.last_run <= r.last_run AND retire_time > coalesce(
        max(retire_time) FILTER (r.last_run IS NULL) OVER (PARTITION BY case_name, gpu, l.branch),
        '-infinity')
) GROUP BY ALL;

-- Each case that has runs, with the workload that it last ran well.
CREATE OR REPLACE VIEW stored.current_case AS
SELECT arg_min(case_id, (added, case_id)) AS case_id, case_name, gpu,
    arg_max(COLUMNS(['family', 'team', 'model', 'input_len', 'output_len', 'concurrency',
        'request_rate', 'gpu_count']), (ran_well, coalesce(latest, '-infinity'), case_id)),
    max(latest) AS last_run_time
FROM stored.case GROUP BY case_name, gpu HAVING last_run_time IS NOT NULL;
