"""An archive as it lies: facts in files and names of its own, and layouts of its own."""

from pathlib import Path

import pytest

from data.errors import UserError
from data.model.settings import load_settings
from ingest.folders.patterns import PathPattern
from ingest.layouts import own_layouts
from tests.project import at, sha
from tests.samples import serving


def write_archive(project, nights=5):
    for night in range(nights):
        job = f"archive/job-{night}"
        manifest = {
            "build": {"sha": sha(night), "finished": at(night)},
            "node": {"accelerator": "H200"},
        }
        project.write(f"{job}/manifest.json", manifest)
        project.write(f"{job}/packages.json", {"torch": "2.9.0"})
        project.write(f"{job}/bench/result.json", serving(990 + night, suite="chat"))


def test_one_mistake_is_one_message_and_a_dry_run_suggests_settings_that_work(project):
    write_archive(project)
    [message] = project.run("ingest", "archive", code=2).stderr.splitlines()
    assert "job-0/bench/result.json: nothing names its commit" in message
    assert "5 files in all" in message

    hint = project.run("ingest", "archive", "--dry-run", code=2).stderr
    project.settings(hint[hint.index("[facts]\n") :] + 'case = "suite"\n')
    project.write("archive/job-4/bench/server.log", ["Preemptions: 3, GPU KV cache usage: 9.0%"])

    assert "5 new runs; 10 other files skipped" in project.run("ingest", "archive").stdout
    assert project.sql("SELECT case_name, gpu, commit_sha, kind FROM events") == [
        {"case_name": "chat", "gpu": "H200", "commit_sha": sha(4), "kind": "preemption"}
    ]
    assert project.column("SELECT max(run_time) FROM runs") == ["2026-01-09 02:00:00"]


def test_a_dry_run_suggests_a_pattern_that_works(project):
    project.write("archive/nightly/4faa779-rocm700-mi300x-20260608_020000_chat/r.json", serving())
    hint = project.run("ingest", "archive", "--dry-run", code=2).stderr.splitlines()[-1]
    project.run("ingest", "archive", "--path-pattern", hint.split("'")[1])

    assert project.column("SELECT concat_ws(' ', commit_sha, gpu, run_time) FROM runs") == [
        "4faa779 MI300X 2026-06-08 02:00:00"
    ]


@pytest.mark.parametrize(
    ("pattern", "path", "facts"),
    [
        (
            "{commit}-rocm*-{gpu}-{time}_{case}",
            "v0.5.6-rocm700-mi30x-20251205_GROK1_MOE/a.log",
            "v0.5.6 mi30x GROK1_MOE 05",
        ),
        (
            "{commit}-rocm*-{gpu}-{time}_{case}",
            "x/4faa779-rocm7.0-mi300x-2026-06-08_02-00_r1-fp4.json.gz",
            "4faa779 mi300x r1-fp4 08",
        ),
        (
            "{case}_{gpu}_{commit}",
            "llama_3_70b_h100_pcie_4faa779/deep/r.json",
            "4faa779 h100_pcie llama_3_70b",
        ),
        ("{gpu}/{commit}/{case}.json", "my-gpu/nightly/llama-3.1.json", "nightly my-gpu llama-3.1"),
        ("{commit}/{gpu}/{case}", "v1/B200/result.json", None),
    ],
)
def test_a_pattern_takes_facts_from_parts_of_a_name(pattern, path, facts):
    found = PathPattern(pattern).facts(Path("/archive", path), Path("/archive"))
    parts = found and (found.commit, found.gpu, found.case, found.time and f"{found.time:%d}")
    assert (parts and " ".join(filter(None, parts))) == facts


def test_a_pattern_that_matches_nothing_says_so(project):
    project.write("archive/a/result.json", serving())
    told = project.run("ingest", "archive", "--path-pattern", "{commit}-x-{gpu}", code=2).stderr
    assert "matches none of the 1 file, such as" in told


def test_a_layout_of_ones_own_and_facts_in_text_files(project):
    project.settings("""
        [facts]
        commit = "COMMIT:"
        gpu = "job.env:GPU"
        [[layouts]]
        files = "out.y*ml"
        each = "points"
        case = "name"
        concurrency = "users"
        requests_completed = "ok"
        requests_failed = "bad"
        output_token_throughput = "rate"
        ttft = { key = "first.*_s", unit = "s" }
        energy = { key = "joules", unit = "J" }
    """)
    project.write("archive/COMMIT", ["1234e56"])
    project.write("archive/job.env", ["export GPU='B200'"])
    point = (
        "- {{name: a, users: {}, ok: 9, bad: {}, rate: 900, joules: 7, first: {{p99.9_s: 0.5}}}}"
    )
    project.write("archive/out.yaml", ["points:", point.format(1, 0), point.format(8, 1)])
    project.run("ingest", "archive")

    rows = project.column(
        "SELECT concat_ws(' ', commit_sha, status, metric, value, unit) "
        "FROM measurements WHERE case_name LIKE 'a%con1' ORDER BY 1"
    )
    assert rows == [
        "1234e56 ok energy 7.0 J",
        "1234e56 ok output_token_throughput 900.0 tokens/s",
        "1234e56 ok ttft_p99.9 500.0 ms",
    ]
    assert project.column("SELECT status FROM runs ORDER BY 1") == ["degraded", "ok"]
    project.write("archive/out.yaml", ["points: [{speed: 900}]"])
    assert "has nothing at 'rate'" in project.run("ingest", "archive", code=2).stderr


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"ttft_p99": "a"}, "needs `files`"),
        ({"files": "a", "output_token_thruput": "a"}, "did you mean 'output_token_throughput'"),
        ({"files": "a", "ttft_p99": {"key": "a", "unit": "GB"}}, "no unit of ttft_p99"),
        ({"files": "a", "ttft_p99": {"path": "a"}}, "unknown field `path`"),
        ({"files": "a", "ttft_p99": []}, "names no key"),
        ({"files": "a", "ttft_p99": "a", "case": "name:(chat"}, "not a valid pattern"),
        ({"files": "a", "ttft_p99": "a", "case": "name:chat"}, "needs a group"),
    ],
)
def test_a_mistake_in_a_layout_is_named(entry, message):
    with pytest.raises(UserError, match=f"entry 1 of .*{message}"):
        own_layouts([entry])


def test_settings_and_run_info_as_people_type_them(project):
    project.settings('[detection]\nmin_change_pct = "5"\n[metrics.score]\nbetter = "Higher"')
    project.write("results/Run-Info.JSON", '{"commit": "abc1234", "gpu": "B200", "pr": NaN}')
    project.write("results/result.json", serving())
    project.ingest()

    assert project.sql("SELECT commit_sha, pr FROM runs") == [{"commit_sha": "abc1234", "pr": None}]
    assert load_settings().detection.min_change_pct == 5
    assert load_settings().metrics["score"].better == "higher"


def test_a_dry_run_takes_a_last_folder_for_the_case(project):
    project.write("archive/2026-06-08_4faa779/chat_con4/result.json", serving())
    hint = project.run("ingest", "archive", "--dry-run", code=2).stderr.splitlines()[-1]

    assert hint == "--path-pattern '{time}_{commit}/{case}'"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.yaml", "node: {gpu: B200}\npr: null"),
        ("job.yaml", "node: {gpu: B200}\npr: ~"),
        ("job.yaml", "usual: &usual {gpu: B200}\nnode: {<<: *usual, rack: 4}"),
        ("job.json", '{"node": {"gpu": "B200"}, "pr": NaN}'),
    ],
    ids=["null", "tilde", "merged", "nan"],
)
def test_a_file_of_facts_means_what_its_format_says(project, name, text):
    project.settings(f'[facts]\ngpu = "{name}:node.gpu"\npr = "{name}:pr"')
    project.write(f"archive/{name}", text)
    project.write("archive/bench/result.json", serving())
    project.run("ingest", "archive", "--commit", sha(0))

    assert project.sql("SELECT gpu, pr FROM runs") == [{"gpu": "B200", "pr": None}]


def test_a_yaml_result_may_be_large_but_may_not_grow_without_bound(project):
    project.settings('[[layouts]]\nfiles = "out.yaml"\noutput_token_throughput = "rate"')
    arguments = ("ingest", "out.yaml", "--commit", sha(0), "--gpu", "B200", "--case", "chat")
    project.write("out.yaml", ["rate: 900", f"gaps: {[1] * 110_000}"])
    assert "Stored 1 new run" in project.run(*arguments).stdout

    doublings = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(20)]
    project.write("out.yaml", ["a0: &a0 [x, x]", *doublings, "rate: *a20"])
    assert "once its aliases are written out" in project.run(*arguments, code=2).stderr


def test_a_file_of_facts_with_an_absolute_path_is_refused(project):
    manifest = project.write("job.json", {"sha": sha(0)})
    project.settings(f"[facts]\ncommit = '{manifest.resolve()}:sha'")
    project.write("archive/result.json", serving())

    told = project.run("ingest", "archive", "--gpu", "B200", code=2).stderr
    assert "beside the result or above it" in told
