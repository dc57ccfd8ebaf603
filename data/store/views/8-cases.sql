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
    coalesce(state, if(is_on_branch, 'excluded', 'off_branch')) AS state, -- The worst on any branch: ok, regressed, degraded, failed, hung, infra, stopped or retired. With no run in a series, excluded or off_branch.
    case_id -- Lasting id, which a rename does not change.
FROM stored.current_case LEFT JOIN (
    SELECT case_name, gpu, arg_min(health, list_position(
        ['hung', 'failed', 'degraded', 'infra', 'regressed', 'stopped', 'ok', 'retired'], health
    )) AS state FROM stored.health GROUP BY ALL
) USING (case_name, gpu);
