name: Performance gate
on:
  pull_request:
    branches: [main]  # those that have nightly runs to compare with
concurrency:
  group: perf-gate-${{ github.event.number }}
  cancel-in-progress: true
permissions:
  contents: read
env:
  HEAD_SHA: ${{ github.event.pull_request.head.sha }}

jobs:
  benchmark:
    runs-on: gpu  # the label of your GPU runners
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ env.HEAD_SHA }}
      - run: rm -rf out && mkdir out && ./run-benchmarks.sh out/
        continue-on-error: true  # a crash is for the gate to judge
        timeout-minutes: 120  # and so is a hang
      # An artifact may have no : in a path. tar exits with 1 if a log is still growing.
      - run: tar -czf results.tgz out || [ $? = 1 ]
      - uses: actions/upload-artifact@v7
        with:
          name: results
          path: results.tgz
          overwrite: true

  gate:
    needs: benchmark
    if: ${{ !cancelled() }}  # a job that is skipped would count as passed
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    env:
      BUCKET: ${{ vars.PERFSANITY_BUCKET }}
      BASE: ${{ github.base_ref }}
      PR: ${{ github.event.number }}
      GPU: B200
      CLONE: engine
    steps:
      - uses: actions/checkout@v7
        with:
          path: engine
          ref: ${{ env.HEAD_SHA }}
          fetch-depth: 0
      - uses: actions/download-artifact@v8
        with:
          name: results
      - run: tar -xzf results.tgz out
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.PERFSANITY_READER_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: pipx install "$PERFSANITY_SOURCE"
        env:
          PERFSANITY_SOURCE: ${{ vars.PERFSANITY_SOURCE }}
      - run: bash engine/ci/gate.sh
      - if: ${{ !cancelled() }}
        run: bash engine/ci/comment-github.sh
        env:
          GH_TOKEN: ${{ github.token }}
