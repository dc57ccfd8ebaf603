-- Format 1. It is released, so this file stays as it is.
-- People query the views. Nothing has a primary key, which would slow loading.
CREATE SCHEMA stored;

CREATE TABLE stored.format AS SELECT 1 AS version;

-- State: what cannot be worked out again.

-- `given_*` is a name as it arrived. The names in use follow from them and the settings.
CREATE TABLE stored.run (
    run_id BIGINT, case_name VARCHAR, gpu VARCHAR, branch VARCHAR, pr VARCHAR, commit_sha VARCHAR,
    given_case VARCHAR, given_workload VARCHAR, in_sweep BOOLEAN,
    given_gpu VARCHAR, given_commit VARCHAR,
    run_time TIMESTAMP, time_stated BOOLEAN, digest UBIGINT,
    status VARCHAR, tool VARCHAR, source VARCHAR, model VARCHAR,
    requests_asked BIGINT, requests_completed BIGINT, duration_seconds DOUBLE,
    config_id BIGINT, knobs_id BIGINT, log_bytes BIGINT, last_lines VARCHAR
);
-- Unfinished runs whose result came later, kept so that their logs do not bring them back.
CREATE TABLE stored.replaced_run AS FROM stored.run;
CREATE TABLE stored.measurement (run_id BIGINT, metric VARCHAR, value DOUBLE);
CREATE TABLE stored.metric (name VARCHAR, unit VARCHAR, higher_is_better BOOLEAN);
CREATE TABLE stored.config (config_id BIGINT, key VARCHAR, value VARCHAR);
CREATE TABLE stored.event (
    run_id BIGINT, kind VARCHAR, signature VARCHAR, source VARCHAR, line BIGINT, text VARCHAR,
    occurrences BIGINT, seconds DOUBLE, percent DOUBLE, placed BOOLEAN, fatal BOOLEAN
);
-- `position` rises along first parents; it is NULL for a commit that no repository has shown.
CREATE TABLE stored.git_commit (
    sha VARCHAR, parent VARCHAR, commit_time TIMESTAMP, subject VARCHAR, author VARCHAR,
    url VARCHAR, in_repository BOOLEAN, position BIGINT
);
CREATE TABLE stored.untestable (commit_sha VARCHAR, case_name VARCHAR, gpu VARCHAR);

-- Findings are worked out again, but the old ones say who keeps which incident id and triage.
CREATE TABLE stored.finding (
    keys VARCHAR[], incident_id BIGINT, case_name VARCHAR, gpu VARCHAR, branch VARCHAR,
    kind VARCHAR, state VARCHAR, metric VARCHAR, signature VARCHAR,
    good_commit VARCHAR, bad_commit VARCHAR, recovered_commit VARCHAR,
    good_time TIMESTAMP, since TIMESTAMP, until TIMESTAMP, recovered_time TIMESTAMP,
    noticed TIMESTAMP, change_pct DOUBLE, cause VARCHAR, evidence VARCHAR
);
-- `origin` tells incident 7 of one database from incident 7 of another.
CREATE TABLE stored.incident_id (incident_id BIGINT, origin VARCHAR, merged_into BIGINT);
CREATE TABLE stored.triage (
    triage_time TIMESTAMP, who VARCHAR, incident_id BIGINT, finding_key VARCHAR, change_pct DOUBLE,
    case_name VARCHAR, gpu VARCHAR, triage VARCHAR, bug_url VARCHAR, note VARCHAR
);
CREATE TABLE stored.retirement (
    retire_time TIMESTAMP, who VARCHAR, case_name VARCHAR, gpu VARCHAR, last_run TIMESTAMP
);
CREATE TABLE stored.report (
    report_time TIMESTAMP, channel VARCHAR, covers_until TIMESTAMP, delivered BOOLEAN
);
CREATE TABLE stored.told (report_time TIMESTAMP, channel VARCHAR, incident_id BIGINT, told VARCHAR);

-- Derived: `perfsanity analyze` fills these again.

CREATE TABLE stored.seen (signature VARCHAR);
CREATE TABLE stored.commit_order (
    branch VARCHAR, commit_sha VARCHAR, rank INTEGER, first_run TIMESTAMP
);
CREATE TABLE stored.lane (
    case_name VARCHAR, gpu VARCHAR, branch VARCHAR, model VARCHAR, last_status VARCHAR,
    last_commit VARCHAR, last_run TIMESTAMP, due TIMESTAMP, overdue TIMESTAMP
);
CREATE TABLE stored.series (
    case_name VARCHAR, gpu VARCHAR, branch VARCHAR, metric VARCHAR, higher_is_better BOOLEAN,
    opens_incidents BOOLEAN, points INTEGER, noise DOUBLE, two_level BOOLEAN,
    smallest_jump DOUBLE, blips DOUBLE[]
);
CREATE TABLE stored.change (
    case_name VARCHAR, gpu VARCHAR, branch VARCHAR, metric VARCHAR,
    previous_commit_sha VARCHAR, commit_sha VARCHAR, run_time TIMESTAMP, drift_end_commit VARCHAR,
    before_value DOUBLE, after_value DOUBLE, change_pct DOUBLE, direction VARCHAR, state VARCHAR,
    noise DOUBLE, points_before INTEGER, points_after INTEGER, p_value DOUBLE, finding_key VARCHAR
);
CREATE TABLE stored.incident (
    incident_id BIGINT, kind VARCHAR, state VARCHAR, cause VARCHAR, summary VARCHAR,
    branch VARCHAR, last_good_commit VARCHAR, first_bad_commit VARCHAR, recovered_commit VARCHAR,
    case_count INTEGER, worst_change_pct DOUBLE, since TIMESTAMP, noticed TIMESTAMP,
    recovered_time TIMESTAMP, needs_attention BOOLEAN, priority DOUBLE, lead_key VARCHAR
);
