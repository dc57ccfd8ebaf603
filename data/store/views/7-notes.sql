-- Remarks that show on the charts, such as "new driver".
CREATE OR REPLACE VIEW notes AS SELECT
    text, -- The remark.
    n.commit_sha, -- The commit that it is about, or NULL.
    coalesce(note_time, first_run, commit_time) AS note_time, -- The time that it is about, or else when its commit first ran or landed, UTC.
    case_name, -- The case, or NULL for all.
    n.gpu, -- The GPU type, or NULL for all.
    who -- Login name or signed-in user.
FROM stored.note n LEFT JOIN stored.case USING (case_id)
LEFT JOIN stored.git_commit ON sha = n.commit_sha
LEFT JOIN (SELECT commit_sha, min(first_run) AS first_run FROM stored.commit_order GROUP BY 1) ran
    ON ran.commit_sha = n.commit_sha;
