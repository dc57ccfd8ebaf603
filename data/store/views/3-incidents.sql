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
