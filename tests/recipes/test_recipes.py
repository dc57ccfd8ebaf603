"""The manual's CI recipes are valid, and their shell steps do what it says."""

import json
import subprocess

import pytest
import yaml

from tests.programs import program
from tests.project import noisy
from tests.recipes.runners import RECIPES, TOKEN, Runner, block, comment, comment_api
from tests.samples import READY, serving

MARK = "<!-- perfsanity -->"
BUCKET = "s3://team-perf"


@pytest.fixture
def comments():
    return []


@pytest.fixture
def runner(project, comments):
    runner = Runner(project.folder)
    with comment_api(comments) as variables:
        runner.env |= variables
        yield runner


def benchmark(project, throughput, also=""):
    """Make the team's script. With no throughput it crashes."""
    if throughput:
        last = f"echo '{json.dumps(serving(throughput))}' > result.json"
    else:
        last = f"printf '%s\\n' '{READY}' 'Segmentation fault' > server.log; exit 139"
    named = """[ -n "$2" ] || { mkdir -p r1; cd r1; echo '{"case": "r1"}' > run-info.json; }"""
    project.write("run-benchmarks.sh", ["#!/bin/sh", 'cd "$1"', named, also, last]).chmod(0o755)


@pytest.fixture
def pull_request(project):
    """The head of a pull request, with the team's database in the bucket."""
    history = project.repository(8)
    project.series(noisy(1000, 8))
    project.ingest()
    project.write("buckets/team-perf/perfsanity.duckdb", project.db.read_bytes())
    return project.grow("feature", 1, fork=history[-1])[0]


def github_context(head):
    return {
        **{"github.event.pull_request.head.sha": head, "env.HEAD_SHA": head},
        **{"github.event.number": "5", "github.base_ref": "main", "github.token": TOKEN},
        "vars.PERFSANITY_BUCKET": BUCKET,
    }


def test_the_linters_find_nothing(project):
    def lint(tool, *arguments):
        return subprocess.run([program(tool), *arguments]).returncode

    github = ["check-jsonschema", "--builtin-schema", "vendor.github-workflows"]
    assert lint(*github, *RECIPES.glob("github-*.yml")) == 0
    assert lint(*github[:2], "vendor.gitlab-ci", RECIPES / "gitlab-ci.yml") == 0
    assert lint(*github[:2], "vendor.buildkite", RECIPES / "buildkite.yml") == 0
    assert lint("shellcheck", *RECIPES.glob("*.sh")) == 0


def test_a_crash_fails_the_gate_on_a_runner_that_holds_the_last_jobs_files(
    project, runner, comments, pull_request
):
    recipe = (
        (RECIPES / "github-gate-disk.yml")
        .read_text()
        .replace("/srv/perfsanity", str(project.folder))
    )
    project.write("work/out/old/run-info.json", {"case": "r1", "time": "2027-01-01T00:00Z"})
    project.write("work/out/old/result.json", serving(1000))
    project.write("work/verdict.md", "Pass")
    benchmark(project, None)

    assert runner.github(recipe, "gate", "work", github_context(pull_request)) == 1
    assert "failed in a way that the base does not" in comments[0]["body"]
    project.db.unlink()
    assert runner.github(recipe, "gate", "work", github_context(pull_request)) != 0
    assert ["no verdict" in one["body"] for one in comments] == [True]


def test_the_gate_on_a_github_hosted_runner(project, runner, comments, pull_request):
    recipe, context = (RECIPES / "github-gate.yml").read_text(), github_context(pull_request)
    benchmark(project, 700, "echo 1 > 'nsys 02:00.nsys-rep'")

    assert runner.github(recipe, "benchmark", "gpu", context) == 0
    assert not list(runner.artifact.rglob("*:*"))
    assert runner.github(recipe, "gate", "hosted", context) == 1
    assert "Fail: 1 case regressed" in comments[0]["body"]
    assert "could not be read" not in comments[0]["body"]
    assert comments[0]["body"] == f"{MARK}\n{(project.folder / 'summary').read_text()}"


def test_a_file_that_cannot_be_read_costs_the_pass_and_not_the_verdict(
    project, runner, pull_request
):
    project.write("out/r1/run-info.json", {"case": "r1"})
    project.write("out/r1/result.json", serving(1001))
    project.write("out/r1/other.json", "")
    variables = {"BUCKET": BUCKET, "BASE": "main", "HEAD_SHA": pull_request, "PR": "5"}
    variables |= {"GPU": "B200", "CLONE": "engine"}

    assert runner.shell(f"bash '{RECIPES}/gate.sh'", ".", variables) == 2
    verdict = (project.folder / "verdict.md").read_text()
    assert "1 case judged" in verdict and "could not be read" in verdict


def test_the_gate_on_gitlab(project, runner, comments, pull_request):
    variables = {
        **{"CI_COMMIT_SHA": pull_request, "CI_MERGE_REQUEST_IID": "5"},
        **{"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "PERFSANITY_BUCKET": BUCKET},
    }
    benchmark(project, 1001)

    assert runner.gitlab("benchmark", "gpu", variables, "feature") == 0
    assert runner.gitlab("gate", "docker", variables, "feature") == 0
    assert "Pass: 1 case judged" in comments[0]["body"]
    assert 'tests="1" failures="0"' in (project.folder / "docker/verdict.xml").read_text()


@pytest.mark.parametrize(("throughput", "code"), [(1001, 0), (None, 1)])
@pytest.mark.parametrize("service", ["buildkite", "jenkins"])
def test_the_gate_in_one_step(project, runner, pull_request, service, throughput, code):
    [step] = yaml.safe_load((RECIPES / "buildkite.yml").read_text())["steps"]
    script = step["command"].replace("$$", "$")
    variables = step["env"] | {"BUILDKITE_PULL_REQUEST": "5"}
    if service == "jenkins":
        script = (RECIPES / "Jenkinsfile").read_text().split("'''")[1]
        variables = {"CHANGE_ID": "5"}
    benchmark(project, throughput)
    runner.branches = "feature"
    runner.check_out("work", pull_request)

    assert runner.shell(script, "work", variables) == code
    shown = project.folder / ("summary" if service == "buildkite" else "work/verdict.xml")
    assert ("Segmentation fault" in shown.read_text()) == bool(code)


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_each_push_updates_our_own_comment(project, runner, comments, service):
    comments += [comment(number, f"{MARK} quoted by a person") for number in range(120)]
    comments.append(comment(120, "Another bot's", ours=True))
    others = json.dumps(comments)

    for verdict in ("first", 'second: "$(exit 1)" \\ `x`'):
        project.write("work/verdict.md", verdict)
        script = f"bash '{RECIPES}/comment-{service}.sh'"
        assert runner.shell(script, "work", {"PR": "5", "GH_TOKEN": TOKEN}) == 0

    assert json.dumps(comments[:-1]) == others
    assert comments[-1]["body"] == f"{MARK}\n{verdict}"
    assert runner.shell(script, "work", {"PR": "5", "GH_TOKEN": "x", "GITLAB_TOKEN": "x"}) != 0


def test_every_nightly_job_reaches_the_host_by_disk_or_by_bucket(project, runner):
    [commit] = project.repository(1)
    project.git("remote", "set-url", "origin", ".")
    (project.folder / "results").mkdir()
    runner.env |= {"GITHUB_SHA": commit, "GITHUB_RUN_ID": "9", "BUCKET": BUCKET}
    on_disk = (
        (RECIPES / "github-nightly-disk.yml").read_text().replace("/shared", str(project.folder))
    )
    in_bucket = (RECIPES / "github-nightly.yml").read_text()

    def job(way, gpu):
        if way == "gitlab":
            variables = {"CI_COMMIT_SHA": commit, "CI_COMMIT_BRANCH": "main"}
            variables |= {"PERFSANITY_BUCKET": BUCKET, "CASE": "a/b gitlab", "GPU": gpu}
            return runner.gitlab("nightly", way, variables, "main")
        context = {"github.sha": commit, "github.ref_name": "main", "matrix.gpu": gpu}
        context |= {"matrix.case": f"a/b {way}", "vars.PERFSANITY_BUCKET": BUCKET}
        return runner.github(on_disk if way == "disk" else in_bucket, "benchmark", way, context)

    jobs = [("B200", 1000), ("B200", 1001), ("H200", None)]
    for way in ("disk", "github", "gitlab"):
        for gpu, throughput in jobs:
            benchmark(project, throughput)
            assert job(way, gpu) == (0 if throughput else 139)
    project.write("buckets/team-perf/results/cut.tgz", b"\x1f\x8b")
    project.write("download.sh", (RECIPES / "download.sh").read_text())
    project.write("nightly.sh", block("guides/first-nightly.md", 'sh title="nightly.sh"'))
    project.write("cron.sh", block("recipes.md", "sh"))
    assert runner.shell("sh cron.sh", ".") == 0

    rows = project.sql("SELECT case_name, gpu, output_token_throughput FROM runs ORDER BY ALL")
    assert [tuple(row.values()) for row in rows] == [
        (f"a/b {way}", *job) for way in ("disk", "github", "gitlab") for job in jobs
    ]
    assert (
        project.folder / "buckets/team-perf/perfsanity.duckdb"
    ).read_bytes() == project.db.read_bytes()
