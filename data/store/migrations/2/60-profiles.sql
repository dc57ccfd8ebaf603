-- State: a run's profile, summed over its ranks. `traces` has a digest of each file in the sum.
CREATE TABLE stored.profile (
    run_id BIGINT, traces BIGINT[], wall_ns BIGINT, idle_ns BIGINT, lull_ns BIGINT
);
CREATE TABLE stored.kernel (
    run_id BIGINT, kernel_id BIGINT, calls BIGINT, total_ns BIGINT, quickest_ns BIGINT
);
-- Names are long and come again every night, so each is stored once. The id is the name's hash.
CREATE TABLE stored.kernel_name (kernel_id BIGINT, name VARCHAR, category VARCHAR);
-- State: the summary of a run's per-request data, as JSON.
CREATE TABLE stored.timings (run_id BIGINT, summary VARCHAR);
