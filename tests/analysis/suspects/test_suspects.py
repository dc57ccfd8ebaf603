"""Suspects of real incidents, in a real repository."""

import json
import shutil

import pytest

from benchmarks.suspects import MISLEADING, TELLING, puzzles, searches
from data.store import reading, suspects
from tests.project import around, at, noisy, sha
from tests.repositories import add_commits, chores
from tests.samples import READY

RANGE = [
    ("Explain EAGLE", {"docs/eagle.md": "words\n"}),
    ("Tidy", {"engine/spec_decode/eagle.py": "draft_len = 3\n"}),
    ("Tidy up", {"engine/args.py": 'side_pool_size = 4\napi_key = "hf_Zx81kQp0Lm22Tr7Vb4Ns"\n'}),
    ("Tidy more", {"engine/tables.py": "def grow_table():\n    pass\n"}),
    ("Rework the queue", {"engine/scheduler.py": "queue_len = 1\n"}),
    ("Parse faster", {"engine/tools.py": "tool_calls = 1\n"}),
]
DOCS, EAGLE, ARGS, TABLES, SCHEDULER, TOOLS = range(6)
FALL = around(1000, 8) + around(700, 2)


@pytest.fixture
def between(project):
    """The six commits between the eighth night and the ninth."""
    project.commits = add_commits(project.folder / "engine", chores(8))
    shas = add_commits(project.folder / "engine", RANGE, author="Author of the range")
    project.commits += shas[-1:] + add_commits(project.folder / "engine", chores(1, "Later"))
    return shas


def ranking(project, between):
    return [
        between.index(one)
        for one in project.column("SELECT commit_sha FROM suspects ORDER BY rank")
    ]


def top(project):
    with reading(project.db) as db:
        return suspects.top_suspects(db).get(1)


def test_the_cases_hit_name_a_suspect_which_lasts_without_the_clone(project, between):
    project.series(FALL, "llama_eagle3")
    project.series(around(1000, 10), "llama")
    project.ingest()
    ranked = project.sql("FROM suspects ORDER BY rank")

    assert ranking(project, between) == [EAGLE, SCHEDULER, TOOLS, TABLES, ARGS, DOCS]
    assert top(project).guess.startswith(
        f"Best guess: {between[EAGLE][:7]} “Tidy” by Author of the range. It changes engine/spec_"
    )
    assert top(project).guess in " ".join(project.run("status").stdout.split())
    assert b"Zx81kQp0" not in project.db.read_bytes()
    assert "Zx81kQp0" not in json.dumps(project.sql("FROM stored.commit_diff"))

    shutil.rmtree("engine")
    project.run("export", "backup")
    project.db.unlink()
    project.run("ingest", "backup")
    project.run("analyze")
    assert project.sql("FROM suspects ORDER BY rank") == ranked


def test_an_incident_that_opens_with_no_clone_at_hand_is_ranked_alike(project, between):
    project.series(around(1000, 10), "llama")
    project.ingest()
    project.series(FALL, "llama_eagle3")
    project.run("ingest", "results")

    assert top(project).sha == between[EAGLE]


def test_an_option_that_the_engine_starts_to_print_points_at_its_commit(project, between):
    project.series(FALL[:8], **{"server.dtype": "auto", "run": "tool_calls_1"})
    project.series(FALL[8:], start=8, **{"server.dtype": "auto", "server.side_pool_size": "big"})
    project.ingest()

    assert top(project).sha == between[ARGS]


def test_a_traceback_points_at_the_commit_that_changed_its_frame(project, between):
    project.series(FALL[:8])
    frame = '  File "/opt/engine/tables.py", line 2, in grow_table'
    log = [READY, "Traceback (most recent call last):", frame, "    pass", "IndexError: no"]
    project.night(8, throughput=None, log=log)
    project.ingest()

    assert top(project).sha == between[TABLES]
    assert "tables.py" in top(project).reason and "grow_table" in top(project).reason


def test_a_run_of_any_case_of_the_family_inside_the_range_narrows_it(project, between):
    for case in ("r1_con1", "r1_con2"):
        project.series(FALL, case)
    project.ingest()
    assert top(project) is None

    project.series([1000], "r1_con1", commit=between[ARGS], time=at(20))
    project.series([700], "r1_con2", commit=between[SCHEDULER], time=at(20))
    project.ingest()
    assert ranking(project, between) == [SCHEDULER, TABLES]
    assert (
        f"at {between[TABLES]}"
        in project.run("bisect", 1, "--repo", "engine", "--case", "r1_con1").stdout
    )

    project.series([700], "r1_con2", commit=between[TABLES], time=at(21))
    project.ingest()
    assert (top(project).sha, top(project).reason) == (
        between[TABLES],
        "It is the only commit in the range.",
    )


def test_a_revert_counts_as_the_nights_after_it_show(project, between):
    def revert(position):
        message = f"Back out\n\nThis reverts commit {between[position]}."
        project.commits += add_commits(project.folder / "engine", [(message, {"a.py": message})])

    project.series(FALL)
    revert(TOOLS)
    project.ingest()
    assert top(project).sha == between[TOOLS] and "reverts it" in top(project).reason

    project.series([700], start=10)
    revert(TABLES)
    project.commits += add_commits(project.folder / "engine", chores(1, "After"))
    project.series([1000, 1001], start=11)
    project.ingest()
    assert project.incidents()[0]["culprit_commit"] is None
    assert "which reverts" in project.column("SELECT reason FROM suspects WHERE rank = 1")[0]
    assert ranking(project, between)[:: len(RANGE) - 2] == [TABLES, TOOLS]


def test_the_subjects_of_an_imported_history_rank_with_no_repository(project):
    subjects = {8: "Speed up MTP", 9: "Fix the parser"}
    entries = [
        {
            "commit": {"id": sha(n), "message": subjects.get(n, "Chore"), "author": {"name": "A"}},
            "date": at(n),
            "benches": [
                {"name": f"{case} throughput", "unit": "tok/s", "value": value}
                for case, value in (("r1-mtp3", 1000 + n % 3 if n < 8 else 700), ("r1", 1000))
                if case == "r1" or n not in (8, 9)
            ],
        }
        for n in range(12)
    ]
    project.write("results/data.json", {"entries": {"Benchmark": entries}})
    project.ingest("--gpu", "B200")

    assert ranking(project, [sha(n) for n in range(12)]) == [8, 10, 9]
    assert top(project).subject == "Speed up MTP"


def test_the_ranking_saves_runs_and_a_misleading_one_does_not_make_the_search_wrong():
    made = puzzles(each=60, commits=400, seed=0)
    telling = [one for kind in TELLING for one in made[kind]]
    ranked, unranked = (searches(telling, 0.14, ranked=flag) for flag in (True, False))
    misled = searches(made[MISLEADING] * 10, 0.03, ranked=True)

    assert sum(factor.place <= 3 for factor in telling) >= 0.75 * len(telling)
    assert ranked.right == 1 and ranked.mean_runs <= unranked.mean_runs - 1
    assert misled.right >= 0.99


def test_other_cases_make_a_commit_likelier_and_only_the_family_rules_commits_out(project):
    history = project.repository(20)
    gap = [*noisy(1000, 12), *[None] * 4, *noisy(700, 4)]
    project.series(gap, "large_con1")
    project.series(noisy(500, 14) + noisy(450, 6), "small_con1")
    project.ingest()
    suspects = "SELECT commit_sha FROM suspects ORDER BY rank"
    ranked = project.column(suspects)
    assert (ranked[0], set(ranked)) == (history[14], set(history[12:17]))

    project.series(noisy(900, 14) + noisy(800, 6), "large_con2")
    project.ingest()
    assert project.column(suspects) == [history[14]]
