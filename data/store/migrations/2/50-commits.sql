
-- State: what a clone showed, kept for the commands that have none.

-- The files that a commit changed, and the names in its changed lines.
CREATE TABLE stored.commit_diff (sha VARCHAR, paths VARCHAR[], names VARCHAR[]);
-- Commits that ran on a branch which does not reach them. They are in no series.
CREATE TABLE stored.off_branch (branch VARCHAR, commit_sha VARCHAR);
-- Version labels that runs were given, and that a clone knows as tags.
CREATE TABLE stored.label (label VARCHAR, sha VARCHAR);
-- The start of the hash that a commit's message says it reverts.
ALTER TABLE stored.git_commit ADD COLUMN reverts VARCHAR;

-- Derived.

-- `stands_out` marks a first suspect that is worth naming.
CREATE TABLE stored.suspect (
    incident_id BIGINT, commit_sha VARCHAR, rank INTEGER, reason VARCHAR, stands_out BOOLEAN
);
