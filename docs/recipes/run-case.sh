#!/usr/bin/env bash
# Run one case: start a server, wait for it, run a client several times, and say how it ended.
#
#   CLIENT='vllm bench serve --save-result --result-dir "$RESULT"' run-case.sh vllm serve MODEL
#
# The arguments are the server's command. CLIENT saves its result in the folder $RESULT.
# PERFSANITY_OUT is a folder that is new or empty. PERFSANITY_CASE, PERFSANITY_COMMIT, PERFSANITY_GPU
# and JOB_URL are recorded if they are set. `perfsanity bisect` sets all of these but the last.
set -uo pipefail
: "${PERFSANITY_OUT:?}" "${CLIENT:?}" "${1:?give the command of the server}"
: "${HEALTH:=http://127.0.0.1:8000/health}" "${REPEATS:=3}" "${LIMIT:=3600}"
out=$PERFSANITY_OUT server=("$@") began=$(date -u +%FT%TZ)

is_up() { curl -fs --noproxy '*' --max-time 5 -o /dev/null "$HEALTH"; }
is_alive() { kill -0 "$pid" 2>/dev/null; }

# Takes the server's exit code, and whether the time ran out.
record() {
  jq -n --argjson exit_code "$1" --argjson timed_out "$2" --arg time "$began" '
    $ARGS.positional as $words | def is_option: test("^--?[A-Za-z]");
    {case: env.PERFSANITY_CASE, commit: env.PERFSANITY_COMMIT, gpu: env.PERFSANITY_GPU,
     url: env.JOB_URL, $time, $exit_code, $timed_out,
     command: ("CLIENT=\(env.CLIENT | @sh) run-case.sh \($words | @sh)"),
     launch: [range($words | length) as $at | $words[$at] | select(is_option)
       | capture("^-+(?<key>[^=]+)(=(?<value>.*))?"; "p")
       | .value //= ($words[$at + 1] // "true" | if is_option then "true" else . end)] | from_entries}
    | with_entries(select(.value | . != null and . != ""))' --args -- "${server[@]}" >"$out/run-info.json"
}

mkdir -p "$out" || exit 2
[ -z "$(ls -A "$out")" ] || { echo "$out holds an earlier run; name a new folder" >&2 && exit 2; }
! is_up || { echo "an old server still answers at $HEALTH; stop it" >&2 && exit 2; }

# If CI ends this job before the last line, the run is on record as one that ran out of time.
record null true
SECONDS=0
timeout --foreground --kill-after 20 "$LIMIT" "$@" >"$out/server.log" 2>&1 &
pid=$!
trap 'kill "$pid" 2>/dev/null' EXIT
until is_up || ! is_alive; do sleep 0.2; done

finished=0
while ((finished < REPEATS && SECONDS < LIMIT)) && is_alive; do
  export RESULT=$out/repeat-$((finished + 1))
  mkdir "$RESULT"
  timeout --foreground --kill-after 20 $((LIMIT - SECONDS + 1)) bash -c "$CLIENT" >"$RESULT/client.log" 2>&1 || break
  finished=$((finished + 1))
done

# A server that we stop has no exit code of its own.
exit_code=null timed_out=false
((SECONDS < LIMIT)) || timed_out=true
if is_alive || $timed_out; then kill "$pid" 2>/dev/null; wait "$pid"; else wait "$pid"; exit_code=$?; fi
record "$exit_code" "$timed_out"
((finished == REPEATS))
