name: Performance gate
on:
  pull_request:
    branches: [main]
permissions: {contents: read, pull-requests: write}
jobs:
  gate:
    runs-on: [self-hosted, gpu]
    env:
      PERFSANITY_DB: gate.duckdb
      HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      PR: ${{ github.event.number }}
    steps:
      # What the runner's last job left must not be taken for this one's.
      - run: rm -rf out verdict.md gate.duckdb && mkdir out
      - uses: actions/checkout@v7
        with: {path: engine, fetch-depth: 0, ref: "${{ env.HEAD_SHA }}"}
      - run: engine/run-benchmarks.sh out/
        continue-on-error: true  # a crash is for the gate to judge
        timeout-minutes: 120  # and so is a hang
      - run: |
          cp /srv/perfsanity/perfsanity.duckdb gate.duckdb
          perfsanity ingest out/ --commit "$HEAD_SHA" --pr "$PR" --gpu B200 --repo engine
          perfsanity compare main "$HEAD_SHA" --repo engine --format markdown > verdict.md
      - if: ${{ !cancelled() }}
        run: bash engine/ci/comment-github.sh
        env:
          GH_TOKEN: ${{ github.token }}
