-- The GPU time of one kernel in a run's profile, summed over its ranks.
CREATE OR REPLACE VIEW kernels AS SELECT
    run_id, -- The run.
    name AS kernel, -- Its whole name, as the profiler gives it.
    category, -- attention, GEMM, MoE, communication, norm and others.
    calls, -- How often it ran while the profiler was on.
    total_ns / 1000 AS total_us -- The time of all those calls, in microseconds.
FROM stored.kernel JOIN stored.kernel_name USING (kernel_id);

-- The profile of one run.
CREATE OR REPLACE VIEW profiles AS SELECT
    run_id, -- The run.
    len(traces) AS files, -- How many traces or kernel summaries it sums, usually one for each rank.
    100 * idle_ns / nullif(wall_ns, 0) AS idle_pct -- Time with no GPU work; NULL from Nsight.
FROM stored.profile;
