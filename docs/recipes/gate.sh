#!/usr/bin/env bash
# Judge the results in out/ against a copy of the team's database, and write verdict.md and
# verdict.xml. The exit code is that of `perfsanity compare`.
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

perfsanity ingest "$here/out" --commit "$HEAD_SHA" --branch "$BASE" --pr "$PR" --gpu "$GPU" --repo "$repo"
perfsanity compare "$BASE" "$HEAD_SHA" --repo "$repo" --format junit >"$here/verdict.xml" || true
perfsanity compare "$BASE" "$HEAD_SHA" --repo "$repo" --format markdown | tee "$here/verdict.md"
