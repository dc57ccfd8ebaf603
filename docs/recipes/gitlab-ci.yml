stages: [benchmark, gate]

nightly:
  stage: benchmark
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel:
    matrix:
      - CASE: [r1_8k1k_con1, r1_8k1k_con64]
        GPU: [B200, H200]
  tags: [$GPU]
  variables:
    BUCKET: $PERFSANITY_BUCKET
    COMMIT: $CI_COMMIT_SHA
    BRANCH: $CI_COMMIT_BRANCH
  timeout: 3h
  script:
    - rm -rf out && mkdir out
    # The logs of a crash or a hang go up too.
    - status=0; timeout 2h ./run-benchmarks.sh out/ "$CASE" || status=$?
    - bash ci/upload.sh
    - exit "$status"

benchmark:
  stage: benchmark
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == $CI_DEFAULT_BRANCH
  tags: [B200]
  timeout: 3h
  script:
    - rm -rf out && mkdir out
    # A crash or a hang is for the gate to judge.
    - timeout 2h ./run-benchmarks.sh out/ || true
  artifacts:
    paths: [out/]

gate:
  stage: gate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == $CI_DEFAULT_BRANCH
  needs: [benchmark]
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
    BUCKET: $PERFSANITY_BUCKET
    BASE: $CI_MERGE_REQUEST_TARGET_BRANCH_NAME
    HEAD_SHA: $CI_COMMIT_SHA
    PR: $CI_MERGE_REQUEST_IID
    GPU: B200
    CLONE: .
  before_script:
    - apt-get update && apt-get install -y jq
    - pip install awscli "$PERFSANITY_SOURCE"
  script:
    # A merge request's pipeline does not fetch the target branch.
    - git fetch origin "+refs/heads/$BASE:refs/remotes/origin/$BASE"
    - bash ci/gate.sh
  after_script:
    - bash ci/comment-gitlab.sh
  artifacts:
    when: always
    expose_as: perfsanity
    paths: [verdict.md]
    reports:
      junit: verdict.xml
