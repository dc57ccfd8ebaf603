"""Facts, names, identity and mistakes."""

import gzip
import json
import os
import random
import shutil

import pytest

from tests.project import around, at, noisy, sha
from tests.samples import FORMATS, READY, block, crash, disaggregated, serving

FACTS = ("--commit", "abc1234", "--gpu", "B200")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.json", None, "no such file"),
        ("empty.json", "", "is empty"),
        ("empty.log", "", "is empty"),
        ("cut.json", json.dumps(serving())[:-40], "cut off"),
        ("cut.log", block()[:-3], "cut off"),
        ("cut.json.gz", gzip.compress(json.dumps(serving()).encode())[:-20], "cut off"),
        ("note.json", "// tonight\n" + json.dumps(serving()), "not valid JSON"),
        ("notes.txt", "remember the milk", "no benchmark result"),
        ("picture.png", b"\x89PNG\0\0\0", "no benchmark result"),
        ("deep.json", '{"throughput":' + "[" * 100_000, "nested"),
        ("bomb.log.gz", gzip.compress(b" " * 100 * 2**20), "unpacks to over"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_file_is_named_and_the_good_one_beside_it_is_kept(project, name, content, message):
    good = project.write("good.json", serving())
    if content is not None:
        project.write(name, content)

    [line] = project.run("ingest", name, good, *FACTS, code=2).stderr.splitlines()

    assert name in line
    assert message in line
    assert project.column("SELECT output_token_throughput FROM runs") == [992]
    before = project.db.read_bytes()
    project.run("ingest", name, *FACTS, code=2)
    assert project.db.read_bytes() == before


def test_in_a_folder_other_files_are_counted_and_a_cut_result_is_an_error(project):
    project.write("results/a.json", serving())
    project.write("results/README.md", "# notes")
    project.write("results/package.json", {"name": "x"})
    project.write("results/b.json", json.dumps(serving(500))[:30])

    result = project.ingest(*FACTS, code=2)

    assert "Stored 1 new run; 2 other files skipped" in result.stdout
    assert "b.json" in result.stderr


@pytest.mark.parametrize(("given", "lacking"), [(FACTS[:2], "--gpu"), (FACTS[2:], "--commit")])
def test_a_run_with_no_commit_or_gpu_is_refused_with_the_option_to_add(project, given, lacking):
    assert (
        lacking in project.run("ingest", project.write("a.json", serving()), *given, code=2).stderr
    )


def test_a_fact_comes_from_the_result_then_options_then_run_info_then_the_path(project):
    folder = "results/1111111/H100/by-path"
    project.write("results/run-info.json", {"gpu": "H200", "branch": "far", "time": at(0)})
    project.write(f"{folder}/run-info.json", {"branch": "near", "pr": 7, "env": {"gen": {"A": 1}}})
    project.write(f"{folder}/result.json", serving(commit="3333333"))

    result = project.ingest(
        "--path-pattern",
        "{commit}/{gpu}/{case}",
        "--commit",
        "2222222",
        "--pr",
        "8",
        "--env",
        "B=x=y",
    )

    [run] = project.sql("SELECT commit_sha, pr, branch, gpu, case_name, run_time FROM runs")
    assert list(run.values()) == ["3333333", "8", "near", "H200", "by-path", "2026-01-05 02:00:00"]
    assert "2222222, disagrees" in result.stderr
    assert project.column(
        "SELECT key || '=' || value FROM run_config WHERE key LIKE 'env%' ORDER BY 1"
    ) == ["env.B=x=y", "env.gen.A=1"]


@pytest.mark.parametrize("root", ["archive", ".", "archive/abc1234/B200/r1"])
def test_a_path_pattern_finds_its_place_wherever_the_walk_starts(project, root):
    project.write("archive/abc1234/B200/r1/try-1/result.json", serving())
    project.run("ingest", root, "--path-pattern", "{commit}/{gpu}/{case}")

    assert project.column("SELECT commit_sha || gpu || case_name FROM runs") == ["abc1234B200r1"]


def test_a_misspelt_key_in_run_info_is_an_error(project):
    project.night(0, brnach="release")
    assert "did you mean 'branch'" in project.ingest(code=2).stderr


def test_a_copy_adds_nothing_and_a_grown_file_only_its_new_results(project):
    lines = [json.dumps(serving(900 + load, max_concurrency=load)) for load in (1, 2, 4)]
    project.write("results/sweep.jsonl", lines[:2])
    project.ingest(*FACTS)
    before = project.db.read_bytes()

    project.ingest(*FACTS)
    assert project.db.read_bytes() == before
    shutil.copytree("results", "copy", copy_function=shutil.copy)
    assert "Stored 0 new runs" in project.run("ingest", "copy", *FACTS).stdout
    project.write("results/sweep.jsonl", lines)
    assert "Stored 1 new run; 2 already" in project.ingest(*FACTS).stdout


def test_a_result_saved_as_json_and_as_text_is_one_run(project):
    (project.night(0, throughput=992.004) / "client.log").write_text("\n".join(block(992.004)))
    project.ingest()

    assert project.column("SELECT output_token_throughput FROM runs") == [992.004]


def test_a_result_that_arrives_later_replaces_the_run_that_had_only_logs(project):
    folder = project.night(0, throughput=None, log=[READY])
    project.ingest()
    shutil.copytree(folder, "early-copy")
    assert project.column("SELECT status FROM runs") == ["failed"]

    (folder / "result.json").write_text(json.dumps(serving(date="20260105-031500")))
    project.ingest()
    project.run("ingest", "early-copy")

    assert project.column("SELECT status FROM runs") == ["ok"]
    assert project.incidents() == []


def test_a_crash_stays_on_record_when_a_later_attempt_succeeds(project):
    project.night(0, throughput=None, log=crash("ValueError: no"))
    project.ingest()
    project.night(0, time=at(0, 3))
    project.ingest()

    assert project.column("SELECT status FROM runs ORDER BY run_time") == ["failed", "ok"]


def test_logs_in_a_folder_of_their_own_belong_to_the_result(project):
    folder = project.night(0)
    project.ingest()
    project.write(folder / "logs/server.log", [READY, "Preemptions: 3, GPU KV cache usage: 9.0%"])
    project.ingest()

    assert project.column("SELECT status FROM runs") == ["ok"]
    assert project.column("SELECT occurrences FROM events") == [3]


def test_token_totals_that_vary_a_little_keep_one_case_and_a_sweep_gets_several(project):
    for night, tokens in enumerate([995, 1010, 975, 1021]):
        sweep = (
            block(900 + night, 32, 32 * tokens)
            + block(500 + night, 32, 64 * tokens)
            + block(1500 + night, 64, 64 * tokens)
        )
        project.run(
            "ingest",
            project.write("sweep.txt", sweep),
            "--commit",
            sha(night),
            "--gpu",
            "B200",
            "--time",
            at(night),
        )

    assert project.column("SELECT count(*) FROM runs GROUP BY case_name") == [4, 4, 4]


def test_a_run_that_lost_requests_stays_in_its_case(project):
    results = [serving(), serving(completed=3, total_input_tokens=9000, total_output_tokens=10)]
    for night, result in enumerate(results):
        project.run(
            "ingest", project.write("a.json", result), "--commit", sha(night), "--gpu", "B200"
        )

    assert len(set(project.column("SELECT case_name FROM runs"))) == 1


def test_the_case_given_is_a_prefix_only_for_several_workloads(project):
    sweep = [json.dumps(serving(900 + load, max_concurrency=load)) for load in (1, 2)]
    repeats = [json.dumps(serving(speed)) for speed in (400, 900)]
    project.run("ingest", project.write("sweep.jsonl", sweep), "--case", "a", *FACTS)
    result = project.run("ingest", project.write("repeats.jsonl", repeats), "--case", "b", *FACTS)

    first, second, *rest = project.column("SELECT case_name FROM runs ORDER BY 1")
    assert (first[:2], first[-4:], second[-4:], rest) == ("a_", "con1", "con2", ["b", "b"])
    assert "disagree widely (400 to 900" in result.stderr


def test_an_alias_joins_a_renamed_case_keeps_its_incident_and_can_be_taken_back(project):
    project.series(around(1000, 10) + around(700, 3), "r1")
    project.series(around(700, 1), "ATOM::r1", start=13, gpu="b200-new")
    project.ingest()
    project.run("triage", 1, "--as", "acknowledged")

    project.settings('[aliases]\ncases = {"r*" = "ATOM::r*"}\ngpus = {"b200-new" = "B200"}')
    project.run("analyze")

    assert project.sql("SELECT incident_id, case_name, triage FROM incident_cases") == [
        {"incident_id": 1, "case_name": "ATOM::r1", "triage": "acknowledged"}
    ]
    assert project.column("SELECT points FROM series") == [14]
    project.settings("")
    project.run("analyze")
    assert project.column("SELECT points FROM series ORDER BY 1") == [1, 13]


def test_an_unknown_metric_is_stored_and_judged_once_it_has_a_direction(project):
    project.series(around(70, 10) + around(90, 3), metric="memory (GB)")
    assert "not judged: memory (GB)" in project.ingest().stderr
    assert project.changes() == []

    project.settings('[metrics."memory (GB)"]\nbetter = "lower"')
    project.run("analyze")

    assert [change["direction"] for change in project.changes()] == ["regression"]


def test_an_unknown_setting_is_an_error(project):
    project.settings("[detection]\nmin_change = 3")
    assert "min_change" in project.run("status", code=2).stderr


@pytest.mark.parametrize("with_git", [False, True])
def test_any_order_of_ingestion_gives_the_same_changes(project, with_git):
    if with_git:
        project.repository(30)
    values = noisy(1000, 14) + noisy(800, 6) + noisy(1000, 9) + [600]
    project.series(values)
    project.ingest()
    in_order = project.sql("SELECT * EXCLUDE (incident_id) FROM changes ORDER BY run_time")
    project.db.unlink()
    shutil.rmtree("results")

    nights = random.Random(1).sample(range(30), 30)
    for start in range(0, 30, 6):
        for night in nights[start : start + 6]:
            project.series([values[night]], start=night, commit=project.commit(night)[:8])
        project.ingest()
    project.series(values)
    for night in (3, 4, 16):
        project.series([values[night] + 1], start=night, time=at(40 + night))
    project.ingest()

    assert len(in_order) == 3
    assert project.sql("SELECT * EXCLUDE (incident_id) FROM changes ORDER BY run_time") == in_order
    assert project.column("SELECT count(*) FROM runs") == [33]


def test_git_puts_a_backfill_in_its_place_and_names_a_commit_it_lacks(project):
    history = project.repository(70, every=2)
    project.series(around(1000, 12) + around(700, 4))
    project.series([700], start=30, commit=history[23][:7])
    project.series([700], start=31, commit="fffffff")

    assert "lacks fffffff" in project.ingest().stderr
    [change] = project.changes()
    assert (change["previous_commit_sha"], change["commit_sha"]) == (history[22], history[23])


def test_a_repository_given_later_reorders_what_is_stored(project):
    history = project.repository(12)
    for position, value in enumerate(around(1000, 8) + around(700, 4)):
        project.series([value], start=position, time=at(20 - position))
    project.run("ingest", "results")
    assert [change["direction"] for change in project.changes()] == ["improvement"]

    project.ingest()
    assert [(change["direction"], change["commit_sha"]) for change in project.changes()] == [
        ("regression", history[8])
    ]


def test_a_dry_run_shows_the_runs_and_stores_nothing(project):
    project.night(0, "some-case")
    result = project.ingest("--dry-run")

    assert "some-case" in result.stdout
    assert "Would store 1 new run" in result.stdout
    assert sorted(path.name for path in project.folder.iterdir()) == ["results"]


@pytest.mark.parametrize(
    "selection",
    [("results/1.jsonl",), ("--commit", sha(10)[:7]), ("--case", "r1", "--commit", sha(10))],
)
def test_forget_says_how_many_runs_it_removes_and_takes_their_incident_along(project, selection):
    project.series(around(1000, 10))
    project.series([100], start=10)
    project.ingest()

    assert "removes 1 run" in project.run("forget", *selection, input="n\n", code=2).stderr
    assert len(project.incidents()) == 1
    project.run("forget", *selection, "--yes")
    assert project.incidents() == []
    assert "Stored 1 new run" in project.ingest().stdout


def test_yaml_and_each_roles_environment_become_dotted_keys(project):
    project.night(0, config=disaggregated())
    project.ingest()

    config = {row["key"]: row["value"] for row in project.sql("FROM run_config")}
    assert (
        config.items()
        >= {
            "slurm.job_time": "02:00:00",
            "worker_config.gen.max_num_tokens": "128",
            "worker_config.gen.enable_attention_dp": "true",
            "worker_config.ctx.speculative_config.max_draft_len": "3",
            "env.gen.TLLM_LOG_LEVEL": "INFO",
            "env.ctx.TLLM_LOG_LEVEL": "DEBUG",
            "env.gen.PYTHONWARNINGS": "ignore a b",
            "result.max_concurrency": "4",
        }.items()
    )


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases",
        ),
        ("a: &a [*a]", "nested"),
        ("a: " + "[" * 5000, "nested"),
        ("a: b\n c: d", "line 2: not valid YAML"),
        ("a: b\n" * 300_000, "larger than 1 MiB"),
    ],
    ids=["aliases", "cycle", "deep", "broken", "large"],
)
def test_yaml_past_a_limit_is_refused(project, yaml, message):
    project.night(0, config=yaml)
    assert message in project.ingest(code=2).stderr


def test_no_secret_reaches_the_database(project):
    secrets = [f"s3cr3t{number}Value9x7Kq2Lm" for number in range(11)] + ["hf_" + "aB3" * 11]
    config = disaggregated(variables=f"HF_TOKEN={secrets[0]}") + (
        f"internal_request_auth_key: {secrets[1]}\n"
        f"repo: https://bot:{secrets[2]}@example.com/x\n"
        f"args: [--api-key, {secrets[3]}]\nheaders: {{X-Custom: {secrets[4]}}}\n"
    )
    log = [
        f"non-default args: {{'api_key': ['{secrets[5]}'], 'max_num_seqs': 8}}",
        f"export AWS_SECRET_ACCESS_KEY={secrets[6]}; curl -H 'Authorization: Bearer {secrets[7]}'",
        *crash(
            f"OSError: 401 https://example.com/m?token={secrets[8]} {secrets[11]} ({secrets[0]})"
        ),
    ]
    project.night(
        0, throughput=None, log=log, config=config, env={"gen": {"DB_PASSWORD": secrets[9]}}
    )
    project.write(
        "results/b/export.json",
        json.loads(FORMATS["profile_export_aiperf.json"][0])
        | {"input_config": {"endpoint": {"api_key": secrets[10]}}},
    )
    project.repository(1)
    project.ingest("--gpu", "B200", "--commit", project.commit(0))

    everything = json.dumps(
        [
            project.sql(f"FROM stored.{table}")
            for table in ("run", "config", "event", "finding", "git_commit")
        ]
    )
    assert project.column("SELECT count(*) FROM runs") == [2]
    for secret in [*secrets, "hunter2hunter2"]:
        assert secret not in everything
        assert secret.encode() not in project.db.read_bytes()
    assert project.column(
        "SELECT value FROM run_config WHERE key LIKE '%max_num%' ORDER BY key"
    ) == ["8", "128"]


def test_logs_that_no_case_owns_are_pointed_out(project):
    project.write("results/a.json", serving())
    project.write("results/b/server.log", crash("ValueError: no"))

    assert "1 log left unread" in project.ingest(*FACTS).stderr


@pytest.mark.parametrize("first", ["text", "json"])
def test_text_and_json_that_arrive_one_after_the_other_are_one_run(project, first):
    folder = project.night(0, throughput=None)
    files = {"text": ("client.log", block(992)), "json": ("result.json", serving(992))}
    for name, content in (files.pop(first), *files.values()):
        project.write(folder / name, content)
        project.ingest()

    assert project.column("SELECT tool FROM runs") == ["serving benchmark"]


def test_the_printed_twin_supplies_the_count_that_shows_lost_requests(project):
    folder = project.night(0, throughput=992, result={"num_prompts": None})
    project.write(folder / "client.log", ["benchmark_args=TrafficArgs(num_prompts=64)", *block()])
    project.ingest()

    assert project.column("SELECT status FROM runs") == ["degraded"]


def test_crashed_nights_of_one_label_with_no_stated_time_are_all_kept(project):
    for night in range(5):
        log = (
            [f"started on night {night}", *crash("ValueError: no")] if night in (1, 3, 4) else None
        )
        folder = project.night(
            night, "r1", None if log else 990 + night, log, commit="v1", time=None
        )
        for file in folder.iterdir():
            os.utime(file, (1.78e9 + 86400 * night,) * 2)
        project.ingest()

    statuses = project.column("SELECT status FROM runs ORDER BY run_time")
    assert statuses == ["ok", "failed", "ok", "failed", "failed"]
    assert len(project.incidents("is_open")) == 1


def test_what_a_client_measured_is_not_taken_for_config(project):
    project.night(
        0, result={"avg_decoded_tokens_per_iter": {"mean": 2.8}, "gpu_watts": 612.34567, "tp": 8}
    )
    project.ingest()

    keys = project.column("SELECT key[8:] FROM run_config ORDER BY 1")
    assert keys == ["max_concurrency", "model_id", "num_prompts", "tp"]
