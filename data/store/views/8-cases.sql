-- One case on one GPU type, with what it asks of the server.
CREATE OR REPLACE VIEW cases AS SELECT
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    family, -- Shared by the cases on one deployment that differ only in load.
    model, -- Model served, where known.
    input_len, -- Tokens in a request; the measured average where none was stated.
    output_len, -- Tokens in an answer, likewise.
    concurrency, -- Requests in flight. NULL if unknown or unlimited.
    request_rate, -- Requests sent a second. NULL if unknown or unlimited.
    gpu_count, -- GPUs in use, where known.
    team, -- Who owns it, from the settings.
    last_run_time, -- When it last ran, UTC.
    coalesce(state, 'off_branch') AS state, -- The worst on any branch: ok, unverified, regressed, degraded, failed, hung, infra, stopped or retired. off_branch if it has run on none.
    case_id, -- Lasting id, which a rename does not change.
    reason -- Why it is unverified. NULL in any other state.
FROM stored.current_case LEFT JOIN (
    SELECT case_name, gpu, health AS state, reason FROM stored.health
    QUALIFY row_number() OVER (PARTITION BY case_name, gpu ORDER BY list_position([
        'hung', 'failed', 'degraded', 'infra', 'regressed', 'stopped', 'unverified', 'ok', 'retired'
    ], health), branch) = 1
) USING (case_name, gpu);
