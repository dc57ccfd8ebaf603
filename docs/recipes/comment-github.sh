#!/usr/bin/env bash
# Make verdict.md the job's summary and the pull request's one perfsanity comment.
# Needs PR, and GH_TOKEN with the right to write to pull requests.
set -euo pipefail
mark='<!-- perfsanity -->'
# The verdict on an earlier push must not stay standing.
[ -s verdict.md ] || echo "perfsanity has no verdict on this push. See the job's log." >verdict.md
cat verdict.md >>"$GITHUB_STEP_SUMMARY"

api() {
  curl --fail --silent --show-error --header @<(echo "Authorization: Bearer $GH_TOKEN") \
    --header "Content-Type: application/json" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$1" "${@:2}"
}

id='' page=0 comments=100
while [ -z "$id" ] && [ "$comments" = 100 ]; do
  page=$((page + 1))
  listed=$(api "$PR/comments?per_page=100&page=$page")
  comments=$(jq length <<<"$listed")
  id=$(jq --arg mark "$mark" \
    'first(.[] | select(.user.type == "Bot" and (.body | startswith($mark))) | .id)' <<<"$listed")
done

jq -n --arg mark "$mark" --rawfile verdict verdict.md '{body: "\($mark)\n\($verdict)"}' |
  if [ -n "$id" ]; then
    api "comments/$id" --request PATCH --data-binary @-
  else
    api "$PR/comments" --data-binary @-
  fi >/dev/null
