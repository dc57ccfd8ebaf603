name: Nightly benchmarks
on:
  schedule:
    - cron: "0 1 * * *"
permissions:
  contents: read
  id-token: write

jobs:
  benchmark:
    strategy:
      fail-fast: false
      matrix:
        case: [r1_8k1k_con1, r1_8k1k_con64]
        gpu: [B200, H200]
    runs-on: ${{ matrix.gpu }}
    env:
      BUCKET: ${{ vars.PERFSANITY_BUCKET }}
      COMMIT: ${{ github.sha }}
      BRANCH: ${{ github.ref_name }}
      CASE: ${{ matrix.case }}
      GPU: ${{ matrix.gpu }}
    steps:
      - run: rm -rf out  # what the runner's last job left
      - uses: actions/checkout@v7
      - run: mkdir out && ./run-benchmarks.sh out/ "$CASE"
        timeout-minutes: 120
      # The logs of a crash or a hang go up too.
      - if: ${{ !cancelled() }}
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.PERFSANITY_WRITER_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - if: ${{ !cancelled() }}
        run: bash ci/upload.sh
