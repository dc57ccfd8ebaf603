-- `until` is the last run that a mark saw, and `is_whole` whether it was for every case.
ALTER TABLE stored.triage ADD COLUMN assignee VARCHAR;
ALTER TABLE stored.triage ADD COLUMN until TIMESTAMP;
ALTER TABLE stored.triage ADD COLUMN is_whole BOOLEAN;

-- A cause follows from the clues in `evidence`. `size_pct` is what is left of `change_pct` today.
ALTER TABLE stored.finding DROP COLUMN cause;
ALTER TABLE stored.finding ADD COLUMN size_pct DOUBLE;
UPDATE stored.finding SET size_pct = change_pct;

CREATE OR REPLACE TABLE stored.incident AS SELECT *,
    json_object('good', last_good_commit, 'bad', first_bad_commit)::VARCHAR AS frame,
    false AS has_stopped, NULL::BIGINT AS stopped_with
FROM stored.incident;
