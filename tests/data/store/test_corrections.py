"""Putting right what was loaded: another label, a corrected cell, a night to leave out."""

import os
import shutil
from pathlib import Path

import pytest

from tests.project import around, at, sha
from tests.samples import READY, crash, serving

HEADER = "case,gpu,commit,time,output_token_throughput,ttft_p99"


def facts(night=0, case="chat", gpu="B200"):
    return "--commit", sha(night), "--time", at(night), "--gpu", gpu, "--case", case


def places(project):
    return [
        tuple(row.values())
        for row in project.sql("SELECT run_id, case_name, gpu, commit_sha FROM runs")
    ]


def test_the_very_same_file_with_other_facts_is_refused_until_it_is_replaced(project):
    result = project.write("result.json", serving())
    project.run("ingest", result, *facts())

    for other in (facts(night=1), facts(case="other"), facts(gpu="H200")):
        assert "result.json: this very file" in project.run("ingest", result, *other, code=2).stderr
    assert (
        "1 moved to the commit" in project.run("ingest", result, *facts(1, "b"), "--replace").stdout
    )
    assert places(project) == [(1, "b", "B200", sha(1))]
    project.run("ingest", result, *facts(), code=2)


def test_a_name_for_an_unnamed_run_or_a_longer_hash_is_not_another_fact(project):
    result = project.write("result.json", serving())
    project.run("ingest", result, "--commit", sha(0)[:7], "--gpu", "b200")
    project.run("ingest", result, *facts())
    project.run("ingest", result, "--commit", sha(0)[:9], "--gpu", "B200")

    assert places(project) == [(1, "chat", "B200", sha(0))]
    assert project.column("SELECT run_time FROM runs") == ["2026-01-05 02:00:00"]


def test_replacing_the_runs_of_several_commits_asks_first_and_keeps_their_incident(project):
    rows = [f"a,{sha(n)},{at(n)},{value}" for n, value in enumerate(around(1000, 9) + [700] * 3)]
    table = project.write("t.csv", ["case,commit,time,output_token_throughput", *rows])
    project.run("ingest", table, "--gpu", "B200")
    project.run("triage", 1, "--as", "acknowledged")
    replace = ("ingest", table, "--gpu", "H200", "--replace")

    assert "12 runs of 12 commits" in project.run(*replace, input="n\n", code=2).stderr
    project.run(*replace, input="y\n")
    assert project.sql("SELECT incident_id, gpu, triage FROM incident_cases") == [
        {"incident_id": 1, "gpu": "H200", "triage": "acknowledged"}
    ]


def test_a_table_loaded_again_replaces_the_rows_that_match_and_deletes_none(project):
    def load(name, *rows):
        lines = [f"a,B200,{sha(night)},{at(night)},{cells}" for night, cells in rows]
        return project.run("ingest", project.write(name, [HEADER, *lines])).stdout

    load("t.csv", (0, "1000,400"), (1, "70,400"), (1, "990,400"), (2, "995,400"))
    assert "1 row replaced" in load("t.csv", (1, "990,400"), (1, "1001,"))
    assert "Stored 1 new run" in load("other.csv", (2, "996,400"))

    stored = project.sql("SELECT run_id, output_token_throughput, ttft_p99 FROM runs ORDER BY 1")
    assert [tuple(row.values()) for row in stored] == [
        (1, 1000, 400),
        (2, 1001, None),
        (3, 990, 400),
        (4, 995, 400),
        (5, 996, 400),
    ]


def test_an_exclusion_covers_late_data_and_lasts_through_forget_but_spares_a_later_rerun(project):
    project.series([*around(1000, 10), 600, 601])
    project.ingest()
    assert (
        "2 runs"
        in project.run("exclude", "--gpu", "b200", "--from", at(10), "--reason", "fan").stdout
    )
    project.run("forget", "--commit", sha(10), "--yes")
    project.series([602], "late", start=11)
    project.series([1000], start=11, time=at(12))
    project.ingest()

    excluded = "SELECT output_token_throughput FROM runs WHERE excluded = 'fan' ORDER BY 1"
    assert project.column(excluded) == [600, 601, 602]
    assert project.incidents() == []
    project.run("exclude", "--run", 12, "--undo")
    project.run("exclude", "--case", "late", "--to", at(11)[:10], "--undo")
    assert project.column(excluded) == [600]


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--reason", "x"], "Give --run"), (["--run", "1"], "--reason or --undo")],
)
def test_an_exclusion_needs_runs_and_a_reason(project, options, words):
    assert words in project.run("exclude", *options, code=2).stderr


def test_what_forget_removes_is_gone_from_incidents_exports_and_bytes_and_its_id_stays_unused(
    project,
):
    project.night(0)
    leak = project.night(
        1, throughput=None, log=crash("ValueError: purple monkey"), config="a: dishwasher"
    )
    project.ingest()
    project.run("export", "backup")
    project.run("forget", leak, "--yes")
    project.run("export", "backup")
    shutil.rmtree(leak)
    project.night(2)
    project.ingest()

    for path in [project.db, *Path("backup").iterdir()]:
        assert b"monkey" not in path.read_bytes() and b"dishwasher" not in path.read_bytes(), path
    assert "monkey" not in str(project.incidents("true"))
    assert project.column("SELECT run_id FROM runs ORDER BY 1") == [1, 3]


def test_settings_stay_until_the_file_that_set_them_drops_them(project, monkeypatch):
    project.series(around(1000, 10), "old")
    project.series(around(1000, 14), "live")
    project.ingest()
    [case_id] = project.column("SELECT case_id FROM cases WHERE case_name = 'old'")
    project.run("retire", "--case", "old")
    project.settings('[aliases.cases]\nold = "new"')
    project.ingest()

    project.write("elsewhere/perfsanity.toml", "[detection]\nmin_change_pct = 5")
    monkeypatch.chdir("elsewhere")
    project.run("analyze", "--db", project.db)
    monkeypatch.chdir(project.folder)
    query = f"SELECT case_name || ' ' || state FROM cases WHERE case_id = {case_id}"
    assert project.column(query) == ["new retired"]
    project.settings("")
    project.run("analyze")
    assert project.column(query) == ["old retired"]


def test_folders_are_read_again_when_the_rules_change(project):
    project.night(0, throughput=None, log=[READY, "license server unreachable"])
    project.ingest()
    project.settings("[[log_rules]]\nkind = 'infra'\npattern = 'license server'")
    project.ingest()

    assert project.sql("SELECT run_id, status FROM runs") == [{"run_id": 1, "status": "infra"}]


def test_an_export_replaces_only_its_own_backup_and_is_as_private_as_its_database(project):
    project.series(around(1000, 3))
    project.ingest()
    project.db.chmod(0o440)
    if os.geteuid() == 0:
        os.chown(project.db, 1234, 5678)
    before = project.db.stat()
    project.run("analyze")
    project.run("export", "backup")

    for path in [project.db, *Path("backup").iterdir()]:
        now = path.stat()
        assert (now.st_mode, now.st_uid, now.st_gid) == (
            before.st_mode,
            before.st_uid,
            before.st_gid,
        )
    project.db.unlink()
    project.ingest()
    assert "another database" in project.run("export", "backup", code=2).stderr
    project.run("ingest", "backup")
    project.run("export", "backup")
    assert project.column("SELECT count(*) FROM runs") == [3]


def test_settings_for_a_name_hold_for_the_sweep_that_it_becomes(project):
    project.settings(
        '[[cases]]\nmatch = "chat"\nteam = "t"\nlimits = { output_token_throughput = 900 }\n'
        '[aliases.cases]\nold = "chat"'
    )
    for night, value in enumerate(around(1000, 8)):
        project.night(night, "old" if night < 4 else "chat", value)
    for case, night in (("old", 0), ("chat", 8)):
        project.night(night, case, 800, result={"max_concurrency": 999}, pr=night + 1)
        project.night(night, case, 1000, pr=night + 1)
    project.ingest()

    assert project.column("SELECT team FROM cases") == ["t", "t"]
    assert "beyond a limit" in project.run("compare", "main", "#9", code=1).stdout


@pytest.mark.parametrize("named", ["20260902", "6dee167", "12345678", sha(0)[:7].upper(), sha(1)])
def test_a_label_is_matched_whole_and_a_hash_in_either_form(project, named):
    labels = ["20260902", "20260902-2", "6dee167", "6dee167-patched", "1234567", "12345678"]
    for night, label in enumerate([*labels, sha(0), sha(1)[:9]]):
        project.series([1000], start=night, commit=label)
    project.ingest()
    assert "1 run." in project.run("exclude", "--commit", named, "--reason", "fan").stdout
    [excluded] = project.column("SELECT commit_sha FROM runs WHERE excluded IS NOT NULL")
    assert excluded[:7] == named[:7].lower() and "-" not in excluded
    project.run("forget", "--commit", named, "--yes")
    assert project.column("SELECT count(*) FROM runs WHERE excluded IS NULL") == [7]


def test_a_forgotten_runs_model_is_gone_and_its_case_keeps_its_id(project):
    for night, model in enumerate(("acme/purple-monkey", "org/model")):
        project.night(night, result={"model_id": model})
        project.ingest()
    case_ids = project.column("SELECT case_id FROM cases")
    project.run("forget", "--commit", sha(0), "--yes")
    assert b"monkey" not in project.db.read_bytes()
    project.ingest()
    assert project.column("SELECT case_id FROM cases") == case_ids
    assert "acme/purple-monkey" in project.column("SELECT model FROM runs")


def test_only_ingest_and_analyze_store_settings_and_they_say_so(project, monkeypatch):
    project.settings('[[cases]]\nmatch = "r1"\nteam = "host"')
    project.night(0, throughput=None, log=crash("ValueError: no"))
    project.night(1)
    assert "Stored [[cases]]" in project.ingest().stderr
    project.write("team/perfsanity.toml", '[[cases]]\nmatch = "r1"\nteam = "moe"')
    monkeypatch.chdir("team")
    monkeypatch.setenv("PERFSANITY_DB", str(project.db))
    project.run("triage", 1, "--assign", "us")
    project.run("retire", "--case", "r1")
    project.run("exclude", "--commit", sha(1), "--reason", "fan")
    project.run("forget", "--commit", sha(1), "--yes")
    assert project.column("SELECT team FROM cases") == ["host"]
    told = project.run("analyze").stderr
    assert f"Replaced the stored [[cases]], which came from {project.folder}" in told
    assert project.column("SELECT team FROM cases") == ["moe"]


@pytest.mark.parametrize("is_merged", [False, True])
def test_decisions_last_when_a_backup_is_restored_under_a_new_alias(project, is_merged):
    project.series(around(1000, 10) + around(700, 4), "chat")
    project.ingest()
    project.run("triage", 1, "--as", "expected", "--bug", "https://b.example/7", "--assign", "us")
    project.run("export", "backup")
    project.db.unlink()
    project.settings('[aliases.cases]\nchat = "chat-8b"')
    if is_merged:
        project.run("ingest", project.series([700], "chat-8b", start=14))
    project.run("ingest", "backup")
    assert project.sql("SELECT incident_id, triage, bug_url, assignee FROM incidents") == [
        {"incident_id": 1, "triage": "expected", "bug_url": "https://b.example/7", "assignee": "us"}
    ]


def test_a_bug_link_is_stored_whole_or_refused(project):
    project.night(0, throughput=None, log=crash("ValueError: \x1b]0;title\x07 no"))
    project.ingest()
    link = "https://docs.example.com/d/1Qw9ZxKp0LmT4vRb7NcYh2GsJd8UeAf3/edit"
    project.run("triage", 1, "--bug", link)
    for refused in ("https://", "https://bugs.example.com/7?token=Zq81mmT0xv44Lr9d"):
        assert "Zq81" not in project.run("triage", 1, "--bug", refused, code=2).stderr
    assert project.column("SELECT bug_url FROM incidents") == [link]
    assert all(map(str.isprintable, project.run("show", 1, "--markdown").stdout.split("\n")))


def test_a_secret_in_a_label_or_a_name_is_not_stored(project):
    token = "hf_" + "aB3" * 11
    project.night(0, None, result={"label": token})
    project.night(0, f"chat {token}", 500)
    project.ingest()
    assert len(project.column("SELECT case_name FROM cases")) == 2
    assert token.encode() not in project.db.read_bytes()


@pytest.mark.parametrize(
    "undo", [("retire", "--case", "r1", "--undo"), ("triage", 1, "--as", "new")]
)
def test_a_retirement_says_who_made_it_and_can_be_taken_back(project, undo):
    project.series(around(1000, 10) + around(700, 4))
    project.ingest()
    project.run("retire", "--case", "r1")
    project.run("export", "backup")
    assert "retired by " in project.run("show", 1).stdout
    project.run(*undo)
    project.run("ingest", "backup")
    assert project.column("SELECT state FROM cases") == ["regressed"]
    assert "is retired" in project.run("retire", "--case", "r1", "--undo", code=2).stderr


@pytest.mark.parametrize("start", [10, 6])
def test_decisions_last_through_an_alias_that_joins_two_cases_and_its_undo(project, start):
    project.series(around(1000, 10) + around(700, 4), "a")
    project.series(around(1001, start) + around(701, 14 - start), "b")
    project.ingest()
    for case, mark in (("a", "expected"), ("b", "acknowledged")):
        [number] = project.column(
            f"SELECT incident_id FROM incident_cases WHERE case_name = '{case}'"
        )
        project.run(
            "triage", number, "--as", mark, "--case", case, "--bug", f"https://b.example/{number}"
        )
    query = """SELECT incident_id, case_name, c.triage, bug_url
        FROM incidents JOIN incident_cases c USING (incident_id) WHERE c.state <> 'withdrawn'
            ORDER BY 2"""
    before = project.sql(query)
    for settings in ('[aliases.cases]\na = "b"', ""):
        project.settings(settings)
        project.run("analyze")
    assert project.sql(query) == before


def test_an_exclusion_stays_with_its_run_and_covers_a_sweeps_late_workload(project):
    project.run("ingest", project.write("a.json", serving()), *facts(0, "moved"))
    project.run("exclude", "--run", 1, "--reason", "fan")
    project.run("ingest", "a.json", *facts(1, "moved", "H200"), "--replace")
    for load in (8, 64, 16):
        project.night(0, "chat", 100 * load, result={"max_concurrency": load})
        if load == 64:
            project.ingest()
            project.run("exclude", "--case", "chat", "--reason", "fan")
    project.ingest()
    assert project.column("SELECT excluded FROM runs") == ["fan"] * 4
