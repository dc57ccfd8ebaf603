-- Each run that holds a profile. One that came with no result is shown as that of `shown_id`, the
-- first ok run of its commit, case and GPU. It is vague if it named a sweep and not one of its cases.
CREATE OR REPLACE VIEW stored.placed_profile AS
WITH every AS (
    SELECT r.*, p.* EXCLUDE (run_id), role = 'profile' AND in_sweep AND (
        SELECT traits ->> 'title' FROM stored.case c WHERE c.case_id = r.case_id) = '' AS is_vague
    FROM stored.named_run r JOIN stored.profile p USING (run_id)
), held AS (
    -- Files that came alone may come again, with more ranks or with their result.
    FROM every ANTI JOIN every fuller ON every.role = 'profile'
        AND (every.case_name, every.gpu, every.commit_sha)
            = (fuller.case_name, fuller.gpu, fuller.commit_sha)
        AND list_has_all(fuller.traces, every.traces)
        AND (len(fuller.traces), fuller.role = 'run', fuller.run_id)
            > (len(every.traces), false, every.run_id)
), shown AS (
    SELECT held.run_id, arg_min(r.run_id, (r.status <> 'ok', r.run_time, r.digest)) AS shown_id
    FROM held JOIN stored.any_run r USING (case_name, gpu, branch, commit_sha)
    WHERE held.role = 'profile' AND NOT is_vague AND held.pr IS NOT DISTINCT FROM r.pr GROUP BY 1
)
SELECT held.*, coalesce(shown_id, run_id) AS shown_id FROM held LEFT JOIN shown USING (run_id);

-- The GPU time of one kernel in a run's profile, summed over its ranks.
CREATE OR REPLACE VIEW kernels AS SELECT
    shown_id AS run_id, -- The run, as in `profiles`.
    name AS kernel, -- Its whole name, as the profiler gives it.
    category, -- attention, GEMM, MoE, communication, norm and others.
    sum(calls)::BIGINT AS calls, -- How often it ran while the profiler was on.
    sum(total_ns) / 1000 AS total_us -- The time of all those calls, in microseconds.
FROM stored.kernel JOIN stored.kernel_name USING (kernel_id)
JOIN stored.placed_profile USING (run_id) GROUP BY ALL;

-- The traces or kernel summaries that came together, usually one for each rank.
CREATE OR REPLACE VIEW profiles AS SELECT
    shown_id AS run_id, -- The run; with no result, the first of its commit, case and GPU, if any.
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    commit_sha, -- Commit hash or version label.
    source, -- File of the result, or with none the first of the profile's.
    len(traces) AS files, -- How many files it sums.
    100 * idle_ns / nullif(wall_ns, 0) AS idle_pct -- Time with no GPU work; NULL from Nsight.
FROM stored.placed_profile;
