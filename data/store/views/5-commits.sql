-- Commits known from a repository or an imported history.
CREATE OR REPLACE VIEW commits AS SELECT
    sha AS commit_sha, -- Full hash.
    parent AS parent_sha, -- First parent.
    commit_time, -- When it was committed, UTC.
    subject, -- First line of the message.
    author -- Name of the author.
FROM stored.git_commit;
