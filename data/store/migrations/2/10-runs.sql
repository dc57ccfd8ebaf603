-- A row for each way in which runs have described their case and GPU. Its id is a hash of that,
-- so it is the same in every database. Rows with one `case_name` and `gpu` are one case.
CREATE TABLE stored.case (
    case_id BIGINT, added TIMESTAMP, given_case VARCHAR, given_gpu VARCHAR, traits VARCHAR,
    model VARCHAR, input_len INTEGER, output_len INTEGER, concurrency INTEGER,
    request_rate DOUBLE, gpu_count INTEGER,
    -- Derived from here on. `own_*` are the names before aliases.
    own_name VARCHAR, own_gpu VARCHAR, case_name VARCHAR, gpu VARCHAR, in_sweep BOOLEAN,
    family VARCHAR, team VARCHAR, latest TIMESTAMP, ran_well BOOLEAN
);

-- `own_time` is the result's and `folder_time` the one given from outside. `time_zoned` says that
-- `run_time` came with a zone, and `doubted_time` keeps a file's time that cannot order commits.
-- `digest` stands for the values, `logged_id` for what the logs said, and `file_key` for the place
-- in the very file; it is NULL for a run that an earlier release read. `role` is a `Role`, and
-- `stands_for` the crash of a sweep that a run is one workload's share of.
CREATE TABLE stored.every_run (
    run_id BIGINT, case_id BIGINT, branch VARCHAR, pr VARCHAR, commit_sha VARCHAR,
    given_commit VARCHAR, run_time TIMESTAMP, own_time TIMESTAMP, folder_time TIMESTAMP,
    doubted_time TIMESTAMP, time_stated BOOLEAN, time_zoned BOOLEAN, digest UBIGINT,
    file_key BIGINT, status VARCHAR, tool VARCHAR, source VARCHAR, model VARCHAR,
    requests_asked BIGINT, requests_completed BIGINT, duration_seconds DOUBLE,
    config_id BIGINT, knobs_id BIGINT, log_bytes BIGINT, logged_id BIGINT, last_lines VARCHAR,
    role VARCHAR, stands_for BIGINT, excluded VARCHAR
);
-- to_2.py moves the old runs over.
CREATE TEMP TABLE old_run AS
SELECT *, false AS is_replaced FROM stored.run
UNION ALL SELECT *, true FROM stored.replaced_run;
DROP TABLE stored.run;
DROP TABLE stored.replaced_run;

-- `stored.retirement` is the history, under the names of its day. This says whom it covers.
CREATE TABLE stored.retired_case (case_id BIGINT, last_run TIMESTAMP);

-- The latest that covers a run decides; one with no reason takes earlier ones back.
CREATE TABLE stored.exclusion (
    exclusion_time TIMESTAMP, who VARCHAR, reason VARCHAR, case_ids BIGINT[], own_gpus VARCHAR[],
    commit_sha VARCHAR, since TIMESTAMP, until TIMESTAMP, digest UBIGINT
);
