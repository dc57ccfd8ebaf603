"""Releases, GPU types and the gate's policy, in every format."""

import json

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from data import store
from data.model.comparison import Comparison, HeadDifference, Outcome, Verdict
from data.model.settings import Settings
from perfsanity.jobs.compare import compare_commits, compare_gpus
from report.comparison import markdown
from report.comparison_tables import tables
from tests.project import HOSTILE, at, noisy, sha
from tests.samples import READY
from tests.traces import ATTENTION, packed

RATE = "output_token_throughput"


def run_json(project, *arguments, code):
    return json.loads(project.run("compare", *arguments, "--format", "json", code=code).stdout)


def release(version, factors, gpu="B200"):
    return [
        {"case": f"{model}_con{load}", "model": model, "gpu": gpu, "commit": f"v1.{version}"}
        | {"time": at(30 * version, repeat), RATE: value}
        for model, factor in factors.items()
        for load in (1, 8, 64)
        for repeat, value in enumerate(noisy(100 * load * factor, 3, 0.003, seed=version))
    ]


def test_two_releases_and_two_gpu_types_are_rolled_up(project):
    rows = [
        *release(0, {"alpha": 1, "beta": 1, "old": 1}),
        *release(1, {"alpha": 0.8, "beta": 1.1, "new": 1}),
        *release(1, {"alpha": 0.4, "other": 1}, "H200"),
    ]
    project.write("results/releases.jsonl", list(map(json.dumps, rows)))
    project.ingest()

    result = run_json(project, "v1.0", "v1.1", code=1)
    low, high = result["geomean_interval_pct"][RATE]
    assert -7 < low < 100 * (0.88**0.5 - 1) < high < -5.5
    assert [(row["model"], row["gpu"], row["cases"]) for row in result["rollup"]] == [
        ("alpha", "B200", 3),
        ("beta", "B200", 3),
    ]
    assert [row["geomean_pct"][RATE] for row in result["rollup"]] == pytest.approx([-20, 10], 0.05)
    assert result["only_base"] == [f"old_con{load} on B200" for load in (1, 64, 8)]
    assert len(result["only_head"]) == 9
    notes = project.run("compare", "v1.0", "v1.1", "--format", "markdown", code=1).stdout
    marks = [
        "geometric mean of 6 cases",
        "| alpha | B200 | 3 |",
        "### Metrics",
        "old_con1",
        "new_con1",
    ]
    assert sorted(marks, key=notes.rindex) == [*marks[:3], "old_con1", "new_con1"]

    with store.reading(project.db) as db:
        beta = compare_commits(db, Settings(), "v1.0", "v1.1", {("beta_con8", "B200")})
        gpus = compare_gpus(db, Settings(), "v1.1", "B200", "H200")
        nothing = compare_gpus(db, Settings(), "v1.0", "B200", "H200")
    assert (beta.exit_code, beta.geomean_cases, beta.only_base) == (0, {RATE: 1}, [])
    assert (gpus.exit_code, nothing.exit_code) == (0, 3)
    assert gpus.geomean_pct[RATE] == pytest.approx(-50, abs=0.5)
    assert "beta_con1 on B200" in gpus.only_base
    assert "other_con1 on H200" in gpus.only_head
    assert tables(gpus)["Metrics"][0]["Verdict"].startswith("worse")


def test_the_incidents_that_make_two_commits_differ_are_linked(project):
    project.settings('dashboard_url = "https://perf.example.com"')
    project.series(noisy(1000, 8) + noisy(800, 22), "before")
    project.series(noisy(1000, 14) + noisy(700, 4) + noisy(1000, 12, seed=1), "over")
    project.series(noisy(1000, 22) + noisy(600, 8), "between")
    project.ingest()
    [wanted] = project.column("SELECT incident_id FROM incident_cases WHERE case_name = 'between'")

    result = run_json(project, sha(12), sha(29), code=1)
    assert [one["incident_id"] for one in result["incidents"]] == [wanted]
    assert result["verdicts"][0]["note"] == "an incident confirms it"
    notes = project.run("compare", sha(12), sha(29), "--format", "markdown", code=1).stdout
    page = MarkdownIt("commonmark").enable("table").render(notes)
    assert f'<a href="https://perf.example.com/incident?id={wanted}">' in page


POLICY = """
[[cases]]
match = "loose"
min_change_pct = 15
[[cases]]
match = "trial*"
advisory = true
[[cases]]
match = "*"
limits = { ttft_p99 = 505 }
"""


def test_the_policy_decides_the_exit_code_and_junit_says_the_same(project):
    project.settings(POLICY)
    for case in ("loose", f"trial {HOSTILE}", "trial crashing", "trial skipped", "limited", "late"):
        project.series(noisy(900, 8), case, **({"ttft_p99": 504} if case == "limited" else {}))
    for pr, ttft in ((1, 505), (2, 505.2), (3, None)):
        head = {"commit": f"pr{pr}", "pr": pr, "time": at(9)}
        project.series([810], "loose", **head)
        project.series([450], f"trial {HOSTILE}", **head)
        project.night(9, "trial crashing", None, [READY, "Segmentation fault"], **head)
        project.series([900], "limited", **head, **({"ttft_p99": ttft} if ttft else {}))
        if pr != 2:
            project.series([900], "late", **head)
    project.ingest()

    def junit(head, code, base="main"):
        text = project.run("compare", base, head, "--format", "junit", code=code).stdout_bytes
        [suite] = JUnitXml.fromstring(text)
        said = {test.name.split()[0]: test.result[0] for test in suite if test.result}
        assert suite.failures == sum(isinstance(one, Failure) for one in said.values())
        return said

    assert "2 cases worse, but only advisory" in run_json(project, "main", "#1", code=0)["summary"]
    assert {name: type(one) for name, one in junit("#1", 0).items()} == {"trial": Skipped}
    said = junit("#2", 1)
    assert (type(said["limited"]), type(said["late"])) == (Failure, Error)
    assert "505.2 is above the limit of 505" in said["limited"].text
    assert "not measured" in junit("#3", 3)["limited"].text
    assert "no runs of #4" in junit("#4", 3, base="1234567")["comparison"].message


def test_the_kernel_diff_is_shown(project):
    for night, (value, changes) in enumerate([(1000, {}), (700, {ATTENTION: (8, 80.0)})]):
        folder = project.night(night, throughput=value)
        (folder / "rank0.pt.trace.json.gz").write_bytes(packed(changes))
    project.ingest()

    for form in ("table", "markdown"):
        said = project.run("compare", sha(0), sha(1), "--format", form, code=1).stdout
        assert "Kernels of r1 on B200" in said
        assert "2.0 times as long" in said
        assert "slower, +100.0 % a call" in said


def test_the_markdown_fits_in_a_github_comment_and_says_what_it_left_out():
    names = [f"{number} {'*界' * 400}" for number in range(500)]
    result = Comparison(
        base="a",
        head="b",
        verdicts=[Verdict(name, name, name, 2, 1, -50, Outcome.REGRESSION) for name in names],
        config=[HeadDifference(name, name, name, names) for name in names],
        skipped=names,
    )

    text = markdown(result)
    assert 20_000 < len(text.encode()) < 65_536
    assert text.count("more rows left out") == 3
