steps:
  - label: Performance gate
    if: build.pull_request.base_branch == "main"
    agents: {queue: gpu}
    env: {BUCKET: "s3://team-perf", BASE: main, GPU: B200, CLONE: .}
    # $$ leaves a variable to the job's shell.
    command: |
      rm -rf out && mkdir out
      timeout 2h ./run-benchmarks.sh out/ || true  # a crash or a hang is for the gate to judge
      git fetch origin +refs/heads/main:refs/remotes/origin/main
      trap 'buildkite-agent annotate --context perfsanity <verdict.md' EXIT
      HEAD_SHA=$$(git rev-parse HEAD) PR=$$BUILDKITE_PULL_REQUEST bash ci/gate.sh
