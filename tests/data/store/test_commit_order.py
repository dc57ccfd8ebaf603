"""Which commits enter a series, and in what order, through the command line."""

import os
import random
import shutil

import pytest

from tests.project import around, at, sha
from tests.repositories import add_commits, chores, git
from tests.samples import serving

DAY = 24 * 3600
PATTERN = ("--path-pattern", "{commit}/{gpu}/{case}")
FALL = around(1000, 8) + around(700, 4)


def archive(project, commit, throughput, day, case="chat", name="result.json"):
    """A result whose only time is its file's."""
    path = project.write(f"results/{commit}/B200/{case}/{name}", serving(throughput))
    os.utime(path, (1_760_000_000 + day * DAY,) * 2)
    return path.parent


def found(project):
    return [(incident["kind"], incident["first_bad_commit"]) for incident in project.incidents()]


@pytest.mark.parametrize("with_git", [False, True])
def test_the_times_of_copied_files_mislead_nothing(project, with_git):
    commits = project.repository(12) if with_git else [f"v1.{n}" for n in range(1, 13)]
    days = iter(random.Random(1).sample(range(200), 48))
    for commit, value in zip(commits, FALL, strict=True):
        for repeat in (0, 1):
            archive(project, commit, value + repeat, next(days), name=f"{repeat}.json")
            archive(project, commit, 500 + repeat, next(days), "steady", f"{repeat}.json")
    project.ingest(*PATTERN)

    assert found(project) == [("regression", commits[8])]
    # Nothing is missing, and no run passes for a rerun that would prove a cause.
    assert project.column("SELECT cause FROM incidents") == ["unknown"]
    assert project.column("SELECT DISTINCT points FROM series") == [12]


def test_an_archive_loaded_newer_half_first_keeps_its_incident_and_mark(project):
    def load(numbers, day):
        for n in numbers:
            archive(project, f"v1.{n}", 1000 + n % 3 if n < 16 else 700 + n % 3, day - n)
        project.ingest(*PATTERN)

    load(range(8, 20), 100)
    project.run("triage", 1, "--as", "acknowledged")
    load(range(8), 200)
    load(range(20, 22), 50)

    assert found(project) == [("regression", "v1.16")]
    assert project.column("SELECT (incident_id, triage)::VARCHAR FROM incidents") == [
        "(1, acknowledged)"
    ]


def test_true_file_times_are_kept(project):
    archive(project, "v1", 1000, 0)
    archive(project, "v1", 1001, 1, name="again.json")
    archive(project, "v2", 1000, 2)
    project.ingest(*PATTERN)

    assert project.column("SELECT count(DISTINCT run_time::DATE) FROM runs") == [3]


def test_hashes_that_only_file_times_would_order_are_refused_until_they_come_one_by_one(project):
    folders = [archive(project, sha(n), 1000, 3 - n) for n in range(3)]
    archive(project, sha(0), 1000, 0, "alone")
    project.series([1000], "dated", start=9)

    for _ in range(2):
        said = project.ingest(*PATTERN, code=2).stderr
        assert said.count("not stored") == 1 and "3 other files" in said and "--repo" in said
        assert project.column("SELECT DISTINCT case_name FROM runs") == ["dated"]

    for n in (0, 1):
        project.run("ingest", folders[n], "--commit", sha(n), "--gpu", "B200", "--case", "chat")
    # With the others stored, the archive brings only one new commit.
    project.ingest(*PATTERN)
    ranked = project.column("SELECT commit_sha FROM stored.commit_order ORDER BY rank")
    assert [suspect for suspect in ranked if suspect in (sha(1), sha(2))] == [sha(2), sha(1)]


def test_a_run_with_no_time_is_not_put_among_dated_ones_by_its_file(project):
    project.series([1000, 1000], "chat")
    archive(project, sha("old"), 2000, 300)

    assert "not stored" in project.ingest(*PATTERN, code=2).stderr
    assert project.column("SELECT count(*) FROM runs") == [2]


def test_one_time_for_all_orders_no_hashes_and_leaves_a_table_its_rows(project):
    for n in (20, 21):
        archive(project, sha(n), 1000, n, "other")
    rows = [f"chat,B200,{sha(n)},{value}" for n, value in enumerate(FALL)]
    project.write("results/table.csv", ["case,gpu,commit,throughput", *rows])

    assert "not stored" in project.ingest(*PATTERN, "--time", at(0), code=2).stderr
    assert found(project) == [("regression", sha(8))]


def test_two_engines_and_pull_requests_need_no_order(project):
    archive(project, sha("vllm"), 1000, 0, "one")
    archive(project, sha("sglang"), 1000, 0, "other")
    for number in (1, 2):
        folder = archive(project, sha(number), 1000, 0, "one")
        project.write(folder / "run-info.json", {"pr": number})
    project.ingest(*PATTERN)

    assert project.column("SELECT count(*) FROM runs") == [4]


def test_tables_with_no_times_follow_their_rows_whichever_was_saved_first(project):
    for case, start, day in (("young", 8, 0), ("old", 0, 1)):
        rows = [f"{case},B200,{sha(n)},{FALL[n]}" for n in range(start, 12)]
        path = project.write(f"results/{case}.csv", ["case,gpu,commit,throughput", *rows])
        os.utime(path, (1_760_000_000 + day * DAY,) * 2)
    project.ingest()

    assert found(project) == [("regression", sha(8))]


@pytest.fixture
def engine(project):
    project.commits = add_commits(project.folder / "engine", chores(8))
    project.series(around(1000, 8))
    return project.folder / "engine"


def test_a_side_branch_stays_out_of_the_series_until_it_is_merged(project, engine):
    project.commits += add_commits(engine, chores(2, "Side"), "side", project.commit(7))
    project.series([600, 601], start=8)
    project.series([1000], start=9, branch="side", time=at(8))

    assert "Left 2 commits" in project.ingest().stderr
    project.run("export", "backup")
    project.db.unlink()
    project.run("ingest", "backup")
    assert found(project) == []
    assert project.column("SELECT points FROM series ORDER BY branch") == [8, 1]
    assert project.column("SELECT count(*) FROM commits WHERE off_branches = ['main']") == [2]
    project.run("compare", "main", project.commit(8), code=1)

    assert "Still out of the series of main: 2 commits" in project.ingest().stderr
    add_commits(engine, chores(1, "Merge"), merge=project.commit(9))
    assert "Took 2 commits in" in project.ingest().stderr
    assert found(project) == [("regression", project.commit(8))]


def test_the_remote_counts_as_the_branch_and_an_unknown_branch_leaves_nothing_out(project, engine):
    git(engine, "update-ref", "refs/remotes/origin/main", "main")
    git(engine, "update-ref", "refs/heads/main", project.commit(2))
    project.series(around(1000, 8), branch="trunk")

    assert "out of the series" not in project.ingest().stderr
    assert project.column("SELECT points FROM series") == [8, 8]


def test_a_release_tag_stays_in_and_is_one_commit_with_or_without_the_clone(project, engine):
    [release] = add_commits(engine, chores(1, "Release"), "release", project.commit(7))
    git(engine, "tag", "v1.0", release)
    project.series([600], commit="v1.0", time=at(8))
    project.run("ingest", "results")
    shutil.copytree("results", "results/copy")
    project.ingest()

    assert project.column("SELECT count(*) FROM runs") == [9]
    assert found(project) == [("regression", release)]
    project.run("compare", project.commit(7), "v1.0", code=1)


def test_a_release_that_came_by_its_hash_stays_in(project, engine):
    [release] = add_commits(engine, chores(1, "Release"), "release", project.commit(7))
    git(engine, "tag", "v1.0", release)
    project.series([600], commit=release, time=at(8))
    project.ingest()

    assert found(project) == [("regression", release)]


def test_a_name_that_moves_is_stored_as_the_commit_it_meant(project, engine):
    for night, commit in enumerate(project.commits[:2]):
        git(engine, "tag", "--force", "v1", commit)
        path = project.write(f"night{night}/result.json", serving(1000 + night))
        project.run("ingest", path, "--commit", "v1", "--gpu", "B200", "--repo", "engine")
    path = project.write("last/result.json", serving(900))
    project.run("ingest", path, "--commit", "HEAD", "--gpu", "B200", "--repo", "engine")

    stored = project.column("SELECT commit_sha FROM runs ORDER BY run_id")
    assert stored == [project.commit(night) for night in (0, 1, 7)]


def test_a_shallow_clone_leaves_no_commit_of_the_branch_out_and_says_what_it_lacks(project, engine):
    project.commits += add_commits(engine, chores(9))[2::3]
    project.series([700, 701, 702], start=8)
    clone = project.folder / "clone"
    git(project.folder, "clone", "--quiet", "--depth=1", engine.as_uri(), clone)
    git(engine, "config", "uploadpack.allowAnySHA1InWant", "true")
    git(clone, "fetch", "--quiet", "--depth=1", "origin", *project.commits[6:9])

    said = project.run("ingest", "results", "--repo", clone).stderr
    assert "git fetch --unshallow" in said and "out of the series" not in said
    assert found(project) == [("regression", project.commit(8))]
    assert "--unshallow" in project.run("bisect", 1, "--repo", clone, code=2).stderr

    git(clone, "fetch", "--quiet", "--unshallow")
    assert "--unshallow" not in project.run("ingest", "results", "--repo", clone).stderr
    assert project.column("SELECT count(*) FROM suspects") == [3]


def test_a_rebase_loses_no_commit_that_the_branch_was_seen_to_reach(project):
    history = project.repository(14)
    project.series(around(1000, 10) + around(700, 3))
    project.ingest()
    project.git("update-ref", "refs/heads/main", history[0])
    [rebased] = project.grow("rebased", 1, fork=history[1])
    project.git("update-ref", "refs/heads/main", rebased)
    project.series([700], start=13)
    project.series([700], "other", start=13, commit=rebased)
    assert "Left" not in project.ingest().stderr
    assert project.column("SELECT points FROM series WHERE case_name = 'r1'") == [14]
    assert [incident["first_bad_commit"] for incident in project.incidents("is_open")] == [
        history[10]
    ]


def test_a_case_that_ran_only_off_the_branch_has_a_state_that_says_so(project):
    history = project.repository(3)
    [side] = project.grow("side", 1, fork=history[0])
    project.series([1000, 1001])
    project.series([500], "tried", commit=side)
    project.series([500], "proposed", pr=7)
    project.ingest()
    states = project.column("SELECT state FROM cases ORDER BY case_name")
    assert states == ["off_branch", "unverified", "off_branch"]
