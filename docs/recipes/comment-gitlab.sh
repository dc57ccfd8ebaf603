#!/usr/bin/env bash
# Make verdict.md the merge request's one perfsanity comment.
# Needs GITLAB_TOKEN, a project access token with the scope `api`. The job's own may not comment.
set -euo pipefail
mark='<!-- perfsanity -->'
notes="projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
# The verdict on an earlier push must not stay standing.
[ -s verdict.md ] || echo "perfsanity has no verdict on this push. See the job's log." >verdict.md

api() {
  curl --fail --silent --show-error --header @<(echo "PRIVATE-TOKEN: $GITLAB_TOKEN") \
    --header "Content-Type: application/json" "$CI_API_V4_URL/$1" "${@:2}"
}

me=$(api user | jq .id)
id='' page=0 comments=100
while [ -z "$id" ] && [ "$comments" = 100 ]; do
  page=$((page + 1))
  listed=$(api "$notes?per_page=100&page=$page")
  comments=$(jq length <<<"$listed")
  id=$(jq --arg mark "$mark" --argjson me "$me" \
    'first(.[] | select(.author.id == $me and (.body | startswith($mark))) | .id)' <<<"$listed")
done

jq -n --arg mark "$mark" --rawfile verdict verdict.md '{body: "\($mark)\n\($verdict)"}' |
  if [ -n "$id" ]; then
    api "$notes/$id" --request PUT --data-binary @-
  else
    api "$notes" --data-binary @-
  fi >/dev/null
