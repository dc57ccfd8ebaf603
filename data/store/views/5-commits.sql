-- Commits known from a repository or an imported history.
CREATE OR REPLACE VIEW commits AS SELECT
    sha AS commit_sha, -- Full hash.
    parent AS parent_sha, -- First parent.
    commit_time, -- When it was committed, UTC.
    subject, -- First line of the message.
    author, -- Name of the author.
    off_branches -- Branches that it ran on, and is left out of since they do not reach it, or NULL.
FROM stored.git_commit LEFT JOIN (
    SELECT commit_sha AS sha, list(branch ORDER BY branch) AS off_branches
    FROM stored.off_branch GROUP BY ALL
) USING (sha);

CREATE OR REPLACE VIEW stored.described_suspect AS
FROM stored.suspect LEFT JOIN (
    SELECT DISTINCT ON (sha) sha AS commit_sha, subject, author, url FROM (
        SELECT sha, subject, author, url FROM stored.git_commit
        UNION ALL SELECT sha, subject, author, url FROM stored.component_commit)
) USING (commit_sha);

-- The commits that could have caused each incident. Their order is a guess.
CREATE OR REPLACE VIEW suspects AS SELECT
    incident_id, -- The incident.
    commit_sha, -- A commit after its last good one, up to its first bad one.
    rank, -- 1 is the likeliest.
    reason, -- Why it has that rank.
    subject, -- First line of its message, where known.
    author, -- Name of its author, where known.
    component -- The library that the commit is of, or NULL for the engine.
FROM stored.described_suspect;
