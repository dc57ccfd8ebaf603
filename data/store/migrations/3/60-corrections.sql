-- Corrections: the commit that caused a finding ('' takes that back), and the incident that a
-- merge or a split has put it in.
ALTER TABLE stored.triage ADD COLUMN culprit VARCHAR;
ALTER TABLE stored.triage ADD COLUMN filed_under BIGINT;

-- Remarks for the charts. Each has a commit or a time, and may be for one case or GPU type.
CREATE TABLE stored.note (
    written TIMESTAMP, who VARCHAR, text VARCHAR, commit_sha VARCHAR, note_time TIMESTAMP,
    case_id BIGINT, gpu VARCHAR
);

-- The hashes and pull requests that a message names, and a checksum of each line that it changes.
-- Both are NULL until a clone shows the commit again.
ALTER TABLE stored.git_commit ADD COLUMN mentions VARCHAR;
ALTER TABLE stored.commit_diff ADD COLUMN lines BIGINT[];

-- The newest run of the history that the database began with.
CREATE TABLE stored.first_import AS
SELECT max(run_time) AS until FROM stored.every_run HAVING count(*) > 0;

-- A row for each thing that a tracker's issue has been told of its incident.
CREATE TABLE stored.bug (
    bug_time TIMESTAMP, incident_id BIGINT, repository VARCHAR, number BIGINT, told VARCHAR
);

-- Derived.
ALTER TABLE stored.incident ADD COLUMN culprit_commit VARCHAR;
ALTER TABLE stored.incident ADD COLUMN fix_commit VARCHAR;
