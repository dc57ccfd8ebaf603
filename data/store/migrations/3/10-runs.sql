-- Format 3. Each file here changes the tables of one subject.

-- `file_time` is when a run's file was written, and `file_results` how many results it held.
-- `logs` are the `LogMarks` of its logs, as JSON. `folder_key` joins the results of a folder with
-- the row that has what their logs say without them. `is_pinned` marks a run that a person moved.
ALTER TABLE stored.every_run ADD COLUMN file_time TIMESTAMP;
ALTER TABLE stored.every_run ADD COLUMN file_results INTEGER;
ALTER TABLE stored.every_run ADD COLUMN logs VARCHAR;
ALTER TABLE stored.every_run ADD COLUMN folder_key BIGINT;
ALTER TABLE stored.every_run ADD COLUMN is_pinned BOOLEAN DEFAULT false;

UPDATE stored.every_run SET file_time = coalesce(doubted_time, run_time) WHERE NOT time_stated;

UPDATE stored.every_run r SET file_results = counted.results FROM (
    SELECT run_id, count(*) OVER (PARTITION BY source, commit_sha, folder_time, file_time) AS results
    FROM stored.every_run WHERE tool NOT IN ('table', 'github-action-benchmark')
) counted WHERE r.run_id = counted.run_id;

-- A server's death beside results had a row already, in a folder at or above theirs.
UPDATE stored.every_run r SET folder_key = death.run_id
FROM stored.every_run death
WHERE death.role = 'rest' AND r.commit_sha = death.commit_sha AND (r.run_id = death.run_id
    OR r.role = 'run' AND r.tool <> 'log' AND starts_with(r.source, death.source || '/'));

UPDATE stored.format SET needs_analysis = true;
