#!/usr/bin/env bash
# Judge the results in out/ against a copy of the team's database, and write verdict.md and
# verdict.xml. The exit code is that of `perfsanity compare`, or 2 if it passes with a file unread.
# Needs BUCKET, BASE (the target branch), HEAD_SHA, PR, GPU and CLONE (with its whole history).
set -euo pipefail
rm -f verdict.md verdict.xml
here=$PWD
repo=$(realpath "$CLONE")

# Away from any perfsanity.toml, so that the settings which the database holds apply.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PERFSANITY_DB=$work/perfsanity.duckdb
aws s3 cp --only-show-errors "$BUCKET/perfsanity.duckdb" "$PERFSANITY_DB"

# The files beside one that cannot be read are stored, and still get their verdict.
unread=0
perfsanity ingest "$here/out" --commit "$HEAD_SHA" --branch "$BASE" --pr "$PR" --gpu "$GPU" --repo "$repo" ||
  unread=$?
perfsanity compare "$BASE" "$HEAD_SHA" --repo "$repo" --format junit >"$here/verdict.xml" || true
status=0
perfsanity compare "$BASE" "$HEAD_SHA" --repo "$repo" --format markdown | tee "$here/verdict.md" || status=$?
if [ "$unread" != 0 ] && [ -s "$here/verdict.md" ]; then
  printf '\n%s\n' "**Some files could not be read, so the gate does not pass.** See the job's log." |
    tee -a "$here/verdict.md"
fi
exit $((status ? status : unread))
