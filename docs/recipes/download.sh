#!/usr/bin/env bash
# On the host: unpack each new archive of the bucket into a folder of results/. Needs BUCKET.
set -euo pipefail
shopt -s nullglob
mkdir -p inbox results
aws s3 sync --only-show-errors "$BUCKET/results/" inbox/

status=0
for archive in inbox/*.tgz; do
  name=$(basename "$archive" .tgz)
  [ -d "results/$name" ] && continue
  # Under a hidden name, which `perfsanity ingest` passes over, until it is whole.
  mkdir -p "results/.$name"
  if tar -xzf "$archive" --no-same-owner -C "results/.$name"; then
    mv "results/.$name" "results/$name"
  else
    echo "$archive cannot be unpacked; remove it here and from the bucket" >&2
    status=1
  fi
done
exit $status
