-- State: commits that a branch was seen to reach, as were their first parents. A rebase keeps them.
CREATE TABLE stored.reached AS
SELECT DISTINCT branch, commit_sha FROM stored.every_run
ANTI JOIN stored.off_branch USING (branch, commit_sha)
WHERE pr IS NULL AND commit_sha IN (SELECT sha FROM stored.git_commit WHERE in_repository);
