name: Nightly benchmarks
on:
  schedule:
    - cron: "0 1 * * *"
jobs:
  benchmark:
    strategy:
      fail-fast: false
      matrix:
        case: [r1_8k1k_con1, r1_8k1k_con64]
        gpu: [B200, H200]
    runs-on: [self-hosted, "${{ matrix.gpu }}"]
    env:
      RESULTS: /shared/results
      CASE: ${{ matrix.case }}
      GPU: ${{ matrix.gpu }}
    steps:
      - run: rm -rf out && mkdir out
      - uses: actions/checkout@v7
        with: {path: engine}
      - run: engine/run-benchmarks.sh out/ "$CASE"
        timeout-minutes: 120
      # The folder arrives under a hidden name, which `ingest` passes over, and is renamed when it is
      # whole. Its name is random, since a matrix can have several jobs for one case.
      - name: Drop off results and logs
        if: ${{ !cancelled() }}
        run: |
          jq -n --arg commit "$GITHUB_SHA" --arg case "$CASE" --arg gpu "$GPU" \
            '{$commit, $case, $gpu, time: (now | todate)}' > out/run-info.json
          hidden=$(mktemp -d "$RESULTS/.XXXXXXXXXXXX")
          mv out "$hidden/out"
          mv "$hidden/out" "$RESULTS/$GITHUB_RUN_ID-${hidden##*.}"
          rmdir "$hidden"
