#!/usr/bin/env bash
# Put out/ in the bucket as one object, so that the host never sees half of a run.
# Needs BUCKET, COMMIT, BRANCH, CASE and GPU.
set -euo pipefail
mkdir -p out
jq -n --arg commit "$COMMIT" --arg branch "$BRANCH" --arg case "$CASE" --arg gpu "$GPU" \
  '{$commit, $branch, $case, $gpu, time: (now | todate)}' >out/run-info.json

# The name is random, since several jobs may run one case at once.
archive=$(mktemp --tmpdir "$(date -u +%Y%m%d)-XXXXXXXXXXXX.tgz")
trap 'rm -f "$archive"' EXIT
# tar exits with 1 if a log is still growing, as that of a server that hangs may be.
tar -czf "$archive" -C out . || [ $? = 1 ]
aws s3 cp --only-show-errors "$archive" "$BUCKET/results/$(basename "$archive")"
