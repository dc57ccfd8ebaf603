-- Format 2. Each file here changes the tables of one subject.

-- Set when something was deleted that must not stay in the file's bytes,
ALTER TABLE stored.format ADD COLUMN holds_removed BOOLEAN DEFAULT false;
-- and while the derived tables are another release's.
ALTER TABLE stored.format ADD COLUMN needs_analysis BOOLEAN DEFAULT false;
-- The highest run id ever given out.
ALTER TABLE stored.format ADD COLUMN last_run_id BIGINT DEFAULT 0;

-- This database, and those whose exports it has taken in. It may replace their backups.
CREATE TABLE stored.lineage AS SELECT uuid()::VARCHAR AS database_id, true AS is_own;

-- Sections of the settings, as JSON, each with the file that set it.
CREATE TABLE stored.setting (section VARCHAR, content VARCHAR, source VARCHAR);
