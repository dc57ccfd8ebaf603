-- Lanes that were retired and have not run since, with who retired them and when.
CREATE OR REPLACE VIEW stored.retired AS
SELECT case_name, gpu, branch, true AS retired, max(retire_time) AS retire_time,
    arg_max(who, retire_time) AS retired_by
FROM stored.lane l JOIN (
    SELECT case_name, gpu, r.* FROM stored.case JOIN stored.retired_case r USING (case_id)
    QUALIFY retire_time > coalesce(
        max(retire_time) FILTER (last_run IS NULL) OVER (PARTITION BY case_name, gpu), '-infinity')
) r USING (case_name, gpu) WHERE l.last_run <= r.last_run GROUP BY ALL;

-- Each case that has runs, with the workload that it last ran well.
CREATE OR REPLACE VIEW stored.current_case AS
SELECT arg_min(case_id, (added, case_id)) AS case_id, case_name, gpu,
    arg_max(COLUMNS(['family', 'team', 'model', 'input_len', 'output_len', 'concurrency',
        'request_rate', 'gpu_count']), (ran_well, coalesce(latest, '-infinity'), case_id)),
    max(latest) AS last_run_time, bool_or(is_on_branch) AS is_on_branch
FROM stored.case GROUP BY case_name, gpu HAVING last_run_time IS NOT NULL;
