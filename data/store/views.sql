-- The public surface. The comment above a view, and the one after each of its columns, become
-- their COMMENTs in the database.

-- Lanes that were retired and have not run since.
CREATE OR REPLACE VIEW stored.retired AS
SELECT DISTINCT l.case_name, l.gpu, l.branch, true AS retired
FROM stored.lane l JOIN stored.retirement r
    ON l.case_name = coalesce(r.case_name, l.case_name) AND l.gpu = coalesce(r.gpu, l.gpu)
    AND l.last_run <= r.last_run;

-- Each finding with the triage that holds for it now.
CREATE OR REPLACE VIEW stored.member AS
WITH mark AS (
    SELECT f.keys[1] AS key, arg_max(t, t.triage_time) AS latest
    FROM (SELECT keys, unnest(keys) AS finding_key FROM stored.finding) f
    JOIN stored.triage t USING (finding_key)
    GROUP BY ALL
), marked AS (
    SELECT f.*, CASE
        -- A mark that closes a finding lapses when it gets clearly worse than what was marked.
        WHEN latest.triage IN ('expected', 'noise')
            AND abs(f.change_pct) > 1.25 * abs(latest.change_pct) + 3 THEN 'new'
        ELSE latest.triage END AS own
    FROM stored.finding f LEFT JOIN mark ON key = f.keys[1]
)
SELECT marked.* EXCLUDE (own), CASE WHEN retired THEN 'expected' ELSE coalesce(
    own,
    -- Another metric of a case that is already triaged shares its mark.
    min(own) FILTER (kind <> 'failure') OVER (PARTITION BY incident_id, case_name, gpu),
    -- A case that joins later is acknowledged with the rest, but never closed with them.
    CASE WHEN bool_and(own = 'acknowledged') OVER (PARTITION BY incident_id, state = 'recovered')
        THEN 'acknowledged' END,
    'new') END AS triage
FROM marked LEFT JOIN stored.retired USING (case_name, gpu, branch);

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
    last_lines -- End of the log, for a run with no result.
FROM stored.run r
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
    pr -- Pull request, or NULL. Filter on NULL for trends.
FROM stored.measurement JOIN stored.run USING (run_id)
LEFT JOIN stored.metric ON name = metric;

-- The knobs of each run, with secrets removed.
CREATE OR REPLACE VIEW run_config AS SELECT
    run_id, -- The run.
    key, -- Dotted key. env.ROLE.NAME is a variable, and result.NAME comes from the result file.
    value -- As text.
FROM stored.run JOIN stored.config USING (config_id);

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
FROM stored.event e JOIN stored.run USING (run_id);

-- A statistically real step or drift in one series, whether or not it opened an incident.
CREATE OR REPLACE VIEW changes AS SELECT
    c.case_name, -- The workload and deployment.
    c.gpu, -- GPU type.
    c.branch, -- Branch.
    c.metric, -- Metric that moved.
    previous_commit_sha, -- Last point at the old level.
    commit_sha, -- First point at the new level, or where a drift begins.
    before_value, -- Median of the old level.
    after_value, -- Median of the new level.
    c.change_pct, -- Signed: 992 to 615.3 is -38.0. NULL for a move from zero.
    direction, -- regression or improvement.
    c.state, -- suspected while only the newest point shows it, then confirmed.
    incident_id, -- Incident that it opened, supports or ended, or NULL.
    run_time, -- When the first point at the new level ran, UTC.
    drift_end_commit, -- For a drift, where it ends. NULL for a step.
    round(100 * noise, 2) AS noise_pct, -- Standard deviation of the series.
    points_before, -- Points at the old level.
    points_after, -- Points at the new level.
    p_value -- Chance that noise alone gives such a difference. Smaller is surer.
FROM stored.change c LEFT JOIN stored.finding f ON finding_key = f.keys[1];

-- One thing for a person to deal with: all changes or failures that can share a cause.
CREATE OR REPLACE VIEW incidents AS SELECT
    incident_id, -- Lasting id.
    kind, -- regression, improvement, failure or missing.
    state, -- suspected, confirmed, recovered or withdrawn.
    coalesce(triage, 'new') AS triage, -- new, acknowledged, expected or noise: that of its most open case.
    cause, -- code, config, environment, infrastructure or unknown.
    summary, -- What happened and why.
    branch, -- Branch.
    last_good_commit, -- Newest commit known to be good. NULL where no commit is to blame.
    first_bad_commit, -- Oldest commit known to be bad. NULL where no commit is to blame.
    recovered_commit, -- Where the last case recovered.
    case_count, -- Cases hit, counting each GPU type.
    worst_change_pct, -- Largest signed change of the leading metric.
    bug_url, -- From the latest triage that gave one.
    since, -- When it began, UTC.
    kind <> 'improvement' AND state IN ('suspected', 'confirmed') AND triage IN ('new', 'acknowledged') AS is_open, -- Neither over nor closed by triage.
    needs_attention, -- False for a suspicion that can wait for its second night.
    priority -- Higher comes first.
FROM stored.incident LEFT JOIN (
    SELECT incident_id, arg_min(triage, (
        state = 'withdrawn', state = 'recovered',
        list_position(['new', 'acknowledged', 'expected', 'noise'], triage)
    )) AS triage
    FROM stored.member GROUP BY ALL
) USING (incident_id) LEFT JOIN (
    SELECT coalesce(merged_into, incident_id) AS incident_id, arg_max(bug_url, triage_time) AS bug_url
    FROM stored.triage JOIN stored.incident_id USING (incident_id) GROUP BY ALL
) USING (incident_id);

-- The cases that each incident hit.
CREATE OR REPLACE VIEW incident_cases AS SELECT
    incident_id, -- The incident.
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    arg_min(state, list_position(['confirmed', 'suspected', 'recovered', 'withdrawn'], state)) AS state, -- State of this case alone.
    arg_min(triage, (state = 'recovered', triage <> 'new', triage)) AS triage -- Triage of this case alone.
FROM (
    FROM stored.member
    QUALIFY state <> 'withdrawn' OR bool_and(state = 'withdrawn') OVER (PARTITION BY incident_id)
) GROUP BY ALL;

-- One metric of one case on one GPU type on one branch.
CREATE OR REPLACE VIEW series AS SELECT
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    branch, -- Branch.
    metric, -- Metric.
    opens_incidents, -- False where its changes are only evidence.
    points, -- Number of points.
    round(100 * noise, 2) AS noise_pct, -- Standard deviation of recent points.
    noise > 0.035 AS noisy, -- A 10 % drop could go unseen on its first night.
    two_level, -- Runs land at random on two levels.
    round(100 * (1 - exp(-smallest_jump)), 1) AS smallest_drop_pct -- Least that one night can show.
FROM stored.series;

-- Commits known from a repository or an imported history.
CREATE OR REPLACE VIEW commits AS SELECT
    sha AS commit_sha, -- Full hash.
    parent AS parent_sha, -- First parent.
    commit_time, -- When it was committed, UTC.
    subject, -- First line of the message.
    author -- Name of the author.
FROM stored.git_commit;

-- Who triaged or retired what, and when.
CREATE OR REPLACE VIEW triage_history AS SELECT
    triage_time, -- When, UTC.
    who, -- Login name or signed-in user.
    incident_id, -- The incident, or NULL for a retirement.
    case_name, -- The case, or NULL for all.
    gpu, -- The GPU type, or NULL for all.
    triage, -- acknowledged, expected, noise, new or retired.
    bug_url, -- Link given.
    note -- Note given.
FROM (
    SELECT DISTINCT * EXCLUDE (finding_key, change_pct) FROM stored.triage
    UNION ALL BY NAME
    SELECT retire_time AS triage_time, who, case_name, gpu, 'retired' AS triage FROM stored.retirement
);
