-- Each row of `every_run` with its case.
CREATE OR REPLACE VIEW stored.named_run AS
SELECT r.*, c.* EXCLUDE (case_id, model, added, traits, latest, ran_well)
FROM stored.every_run r JOIN stored.case c USING (case_id);

-- The runs that people see,
CREATE OR REPLACE VIEW stored.any_run AS FROM stored.named_run WHERE role = 'run';

-- those that are judged,
CREATE OR REPLACE VIEW stored.run AS FROM stored.any_run WHERE excluded IS NULL;
-- and those that are in a branch's series.
CREATE OR REPLACE VIEW stored.branch_run AS
FROM stored.run ANTI JOIN stored.off_branch USING (branch, commit_sha) WHERE pr IS NULL;

-- One execution of a case on a GPU type at a commit.
CREATE OR REPLACE VIEW runs AS SELECT
    r.run_id, -- Number of the run in this database.
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    model, -- Model served, where known.
    branch, -- Branch; for a pull request, the one it targets.
    pr, -- Pull request, or NULL. Its runs are in no series.
    commit_sha, -- Commit hash or version label.
    run_time, -- When it ran, UTC.
    status, -- ok, degraded, failed, hung or infra. Only ok runs enter a series.
    tool, -- Format it was read from.
    source, -- File it was read from.
    throughput.value AS output_token_throughput, -- Output tokens/s of the whole system.
    ttft.value AS ttft_p99, -- 99th percentile of time to first token, ms.
    requests_asked, -- Requests sent, where the file says.
    requests_completed, -- Requests that succeeded.
    duration_seconds, -- Length of the measurement.
    last_lines, -- What the log last showed, for a run that is not ok.
    excluded -- Why it is left out of every judgement, or NULL.
FROM stored.any_run r
LEFT JOIN (FROM stored.measurement WHERE metric = 'output_token_throughput') throughput USING (run_id)
LEFT JOIN (FROM stored.measurement WHERE metric = 'ttft_p99') ttft USING (run_id);

-- One value of one metric in one run.
CREATE OR REPLACE VIEW measurements AS SELECT
    run_id, -- The run.
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    branch, -- Branch; for a pull request, the one it targets.
    commit_sha, -- Commit hash or version label.
    run_time, -- When it ran, UTC.
    status, -- Status of the run. Filter on ok for trends.
    metric, -- Such as output_token_throughput or ttft_p99.
    value, -- In the unit beside it.
    unit, -- tokens/s, requests/s, ms, or what the file gave for a metric of your own.
    pr, -- Pull request, or NULL. Filter on NULL for trends.
    excluded -- Why the run is left out of every judgement. Filter on NULL for trends.
FROM stored.measurement JOIN stored.any_run USING (run_id)
LEFT JOIN stored.metric ON name = metric;

-- The knobs of each run, with secrets removed.
CREATE OR REPLACE VIEW run_config AS SELECT
    run_id, -- The run.
    key, -- Dotted key. env.ROLE.NAME is a variable, and result.NAME comes from the result file.
    value -- As text.
FROM stored.any_run JOIN stored.config USING (config_id);

-- Something found in the logs of a run.
CREATE OR REPLACE VIEW events AS SELECT
    run_id, -- The run.
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    commit_sha, -- Commit hash or version label.
    kind, -- jit_stall, stall, crash, oom, hang, bad_arguments, infra, preemption and others.
    occurrences, -- How often it happened in this file.
    seconds, -- Time it took in all, where the log says.
    signature, -- The message without what varies between runs of one fault.
    e.source, -- Log file.
    line, -- First line that shows it.
    text, -- That line, with secrets removed.
    percent -- For cache events, the KV-cache use or prefix-cache hit rate.
FROM stored.event e JOIN stored.any_run USING (run_id);
