-- Each lane, and whether it has stopped while others go on. One that ran too few
-- times to have a rhythm opens no `missing` incident, but two silent weeks are not health either.
CREATE OR REPLACE VIEW stored.lane_today AS
SELECT case_name, gpu, branch, last_status, last_run, stopped_with, retire_time, doubt,
    coalesce(retired, false) AS retired,
    max(last_run) OVER () > coalesce(overdue, last_run + INTERVAL 14 DAY)
        AS has_stopped
FROM stored.lane LEFT JOIN stored.retired USING (case_name, gpu, branch) LEFT JOIN (
    SELECT case_name, gpu, branch, min(incident_id) AS stopped_with FROM stored.finding
    WHERE kind = 'missing' AND state = 'confirmed' GROUP BY ALL
) USING (case_name, gpu, branch);

-- Each finding with the triage that holds for it now.
CREATE OR REPLACE VIEW stored.member AS
WITH mark AS (
    SELECT f.keys[1] AS key, arg_max(t, t.triage_time) AS latest
    FROM (SELECT keys, unnest(keys) AS finding_key FROM stored.finding) f
    JOIN stored.triage t USING (finding_key) WHERE t.triage IS NOT NULL
    GROUP BY ALL
), marked AS (
    SELECT f.*, latest.is_whole,
        coalesce(latest.triage = 'noise' AND latest.was_suspected, false) AS is_provisional, CASE
        -- A mark that closes a finding lapses when it gets clearly worse than what was marked.
        WHEN latest.triage IN ('expected', 'noise')
            AND abs(f.change_pct) > 1.25 * abs(latest.change_pct) + 3 THEN 'new'
        -- A suspicion that has since been confirmed was no noise.
        WHEN is_provisional AND f.state = 'confirmed' THEN 'new'
        -- A failure that happens again was no noise. Marks of format 1 have only their own time.
        WHEN latest.triage = 'noise' AND f.kind = 'failure'
            AND f.until > coalesce(latest.until, latest.triage_time) THEN 'new'
        ELSE latest.triage END AS own
    FROM stored.finding f LEFT JOIN mark ON key = f.keys[1]
)
SELECT marked.* EXCLUDE (own, is_whole, is_provisional), last_run, stopped_with, retire_time,
    coalesce(has_stopped, false) AS has_stopped,
    CASE WHEN retired THEN 'expected' ELSE coalesce(
        own,
        -- Another metric of a case that is already triaged shares its mark.
        CASE WHEN kind <> 'failure' THEN
            min(own) FILTER (NOT is_provisional)
                OVER (PARTITION BY incident_id, first_incident_id, case_name, gpu) END,
        -- A case that slows later is acknowledged with the whole incident, but never closed with it.
        -- Format 1 did not record that, and took it for granted where no other mark was given.
        CASE WHEN kind <> 'failure' AND (bool_or(own = 'acknowledged' AND is_whole) OVER episode
            OR bool_and(own = 'acknowledged' AND is_whole IS NULL) FILTER (own IS NOT NULL) OVER episode)
            THEN 'acknowledged' END,
        'new') END AS triage
FROM marked LEFT JOIN stored.lane_today USING (case_name, gpu, branch)
WINDOW episode AS (PARTITION BY incident_id, state = 'recovered');

-- The one judgement of each lane: retired, stopped, failed, hung, degraded, infra, regressed,
-- unverified or ok.
-- No mark makes a case healthy whose last run was not ok.
CREATE OR REPLACE VIEW stored.health AS
SELECT case_name, gpu, branch, CASE
        WHEN retired THEN 'retired'
        WHEN has_stopped THEN 'stopped'
        WHEN last_status <> 'ok' THEN last_status
        -- Its runs are ok, yet they complete fewer requests than they used to.
        WHEN kind = 'failure' THEN 'degraded'
        WHEN kind = 'regression' THEN 'regressed'
        WHEN doubt IS NOT NULL THEN 'unverified'
        ELSE 'ok' END AS health,
    if(health = 'unverified', doubt, NULL) AS reason,
    incident_id
FROM stored.lane_today LEFT JOIN (
    SELECT case_name, gpu, branch, min(incident_id) AS incident_id,
        arg_min(kind, list_position(['missing', 'failure', 'regression'], kind)) AS kind
    FROM stored.member
    WHERE kind <> 'improvement' AND state IN ('suspected', 'confirmed')
        AND triage IN ('new', 'acknowledged')
    GROUP BY ALL
) USING (case_name, gpu, branch);

-- One thing for a person to deal with: all changes or failures that can share a cause.
CREATE OR REPLACE VIEW incidents AS SELECT
    incident_id, -- Lasting id.
    kind, -- regression, improvement, failure or missing.
    state, -- suspected, confirmed, recovered or withdrawn.
    coalesce(triage, 'new') AS triage, -- new, acknowledged, expected or noise: that of its most open case.
    cause, -- code, config, workload, environment, infrastructure or unknown.
    summary, -- What happened and why.
    branch, -- Branch.
    last_good_commit, -- Newest commit known to be good. NULL where no commit is to blame.
    first_bad_commit, -- Oldest commit known to be bad. NULL where no commit is to blame.
    recovered_commit, -- Where the last case recovered.
    case_count, -- Cases hit, counting each GPU type.
    worst_change_pct, -- Signed change of the leading metric in the worst open case, less what has come back since.
    bug_url, -- From the latest triage that gave one and was not taken back.
    since, -- When it began, UTC.
    kind <> 'improvement' AND state IN ('suspected', 'confirmed') AND triage IN ('new', 'acknowledged') AS is_open, -- Neither over nor closed by triage.
    needs_attention, -- False for a suspicion that can wait for its second night.
    priority, -- Higher comes first.
    assignee, -- Who is on it.
    culprit_commit, -- The commit that a person or a bisection has recorded as its cause.
    fix_commit -- The commit that reverts or names a suspect, where the loss came back. Never a guess.
FROM stored.incident LEFT JOIN (
    SELECT incident_id, arg_min(triage, (
        state = 'withdrawn', state = 'recovered',
        list_position(['new', 'acknowledged', 'expected', 'noise'], triage)
    )) AS triage
    FROM stored.member GROUP BY ALL
) USING (incident_id) LEFT JOIN (
    SELECT coalesce(merged_into, incident_id) AS incident_id,
        arg_max(bug_url, triage_time) FILTER (triage_time >= coalesce(taken_back, triage_time)) AS bug_url,
        nullif(arg_max(assignee, triage_time), '') AS assignee
    FROM (
        SELECT *, max(triage_time) FILTER (triage = 'new') OVER (PARTITION BY finding_key) AS taken_back
        FROM stored.triage
    ) JOIN stored.incident_id USING (incident_id) GROUP BY ALL
) USING (incident_id);

-- The cases that each incident hit.
CREATE OR REPLACE VIEW incident_cases AS SELECT
    incident_id, -- The incident.
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    arg_min(state, list_position(['confirmed', 'suspected', 'recovered', 'withdrawn'], state)) AS state, -- State of this case alone.
    arg_min(triage, (state = 'recovered', triage <> 'new', triage)) AS triage, -- Triage of this case alone.
    arg_min(bad_commit, (state = 'recovered', since)) AS case_first_bad_commit -- Where it began in this case.
FROM (
    FROM stored.member
    QUALIFY state <> 'withdrawn' OR bool_and(state = 'withdrawn') OVER (PARTITION BY incident_id)
) GROUP BY ALL;

-- Who triaged or retired what, and when.
CREATE OR REPLACE VIEW triage_history AS SELECT
    triage_time, -- When, UTC.
    who, -- Login name or signed-in user.
    incident_id, -- The incident, or NULL for a retirement.
    case_name, -- The case, or NULL for all.
    gpu, -- The GPU type, or NULL for all.
    triage, -- acknowledged, expected, noise, new or retired. NULL where the marks stayed as they were.
    bug_url, -- Link given.
    note, -- Note given.
    assignee, -- Name given, or '' where it was taken away.
    branch AS retired_branch, -- For a retirement of one branch, that branch.
    culprit, -- Commit recorded as the cause, or '' where that was taken back.
    filed_under -- For a merge or a split, the incident that the case was put in.
FROM (
    SELECT DISTINCT * EXCLUDE (finding_key, change_pct, until, is_whole, was_suspected) FROM stored.triage
    UNION ALL BY NAME
    SELECT retire_time AS triage_time, who, case_name, gpu, branch,
        if(last_run IS NULL, 'new', 'retired') AS triage FROM stored.retirement
);
