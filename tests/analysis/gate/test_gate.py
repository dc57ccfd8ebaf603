"""`compare`."""

import json

import pytest
from click.testing import CliRunner

from perfsanity.cli import main
from tests.project import around, at, noisy, sha
from tests.samples import READY, jit_miss, livelock


def compare(project, *arguments, code):
    return json.loads(project.run("compare", *arguments, "--format", "json", code=code).stdout)


def verdicts(result):
    return {one["case_name"]: one["verdict"] for one in result["verdicts"]}


def push(project, value, case="r1", commit="abcdef1", night=30):
    project.series([value], case, commit=commit, time=at(night), pr=5)


def test_the_head_is_judged_against_the_branch(project):
    heads = [(850, "regression", 1), (995, "unchanged", 0), (1200, "improvement", 0)]
    project.series(noisy(1000, 30, 0.01))
    for pr, (value, _, _) in enumerate(heads):
        project.series([value], commit=f"abcdef{pr}", time=at(30), pr=pr + 1)
    project.ingest()

    for pr, (_, verdict, code) in enumerate(heads):
        assert verdicts(compare(project, "main", f"#{pr + 1}", code=code)) == {"r1": verdict}
        assert verdict in project.run("compare", "main", f"abcdef{pr}", code=code).stdout


def test_each_series_is_judged_by_its_own_noise_and_told_how_many_repeats_it_needs(project):
    for case, noise in (("quiet", 0.004), ("noisy", 0.07)):
        project.series(noisy(1000, 30, noise), case)
        push(project, 930, case)
    project.ingest()

    result = compare(project, "main", "abcdef1", code=1)
    assert verdicts(result) == {"quiet": "regression", "noisy": "too noisy"}
    for repeat in range(1, result["verdicts"][1]["repeats_needed"]):
        push(project, 990 + repeat, "noisy")
    project.ingest()
    assert verdicts(compare(project, "main", "abcdef1", code=1))["noisy"] == "unchanged"


def test_the_base_is_never_the_pull_requests_last_push(project):
    project.series(noisy(1000, 30))
    push(project, 800, commit="1111111")
    push(project, 800, commit="2222222", night=31)
    project.ingest()

    assert compare(project, "main", "2222222", code=1)["base"] == sha(29)
    assert verdicts(compare(project, "1111111", "2222222", code=0)) == {"r1": "unchanged"}


def test_a_branch_is_taken_at_the_fork_point(project):
    history = project.repository(60, every=2)
    [head] = project.grow("feature", 1, fork=history[31])
    project.series(noisy(1000, 20) + noisy(1300, 10))
    push(project, 1001, commit=head)
    project.run("ingest", "results")

    assert compare(project, "main", "feature", "--repo", "engine", code=0)["base"] == history[30]
    project.ingest()
    assert compare(project, "main", head[:7], code=0)["base"] == history[30]


def test_it_cannot_tell_without_runs_without_history_or_with_cases_skipped(project):
    project.series(noisy(1000, 30), "a")
    project.series(noisy(1000, 30), "b")
    project.series([None if night % 7 else 1000 for night in range(30)], "weekly")
    push(project, 1000, "a")
    push(project, 1000, "new", commit="1111111")
    project.ingest()

    assert "no runs of 3333333" in compare(project, "3333333", "abcdef1", code=3)["summary"]
    assert "no runs" in compare(project, "main", "2222222", code=3)["summary"]
    assert compare(project, "main", "abcdef1", code=3)["skipped"] == ["b on B200"]
    compare(project, "main", "abcdef1", "--only", "a", code=0)
    assert verdicts(compare(project, "main", "1111111", "--only", "new", code=3)) == {
        "new": "no history"
    }
    assert "no branch or label" in project.run("compare", "mian", "abcdef1", code=2).stderr


@pytest.mark.parametrize(("value", "code"), [(1000, 0), (800, 1)])
def test_a_fix_has_to_fix_its_incident(project, value, code):
    project.series(noisy(1000, 20) + noisy(800, 10))
    push(project, value)
    project.ingest()

    assert len(compare(project, "main", "abcdef1", "--fixes", 1, code=code)["not_fixed"]) == code


def test_the_config_diff_and_new_events_are_shown(project):
    for night, value in enumerate(around(1000, 8)):
        project.night(night, throughput=value, log=[READY], config="batch: 8")
    project.night(8, throughput=620, log=[READY, jit_miss()], config="batch: 4", pr=5)
    project.ingest()

    comment = project.run("compare", "main", sha(8), "--format", "markdown", code=1).stdout
    assert "| batch | 8 | 4 | r1 on B200 |" in comment
    assert "| jit_stall | fmhaSm100Kernel_HQk576 |" in comment


def test_an_older_head_is_not_part_of_its_own_baseline(project):
    project.series(noisy(1000, 10), "old")
    project.series([500, 510], "new", start=5, time=at(5))
    project.ingest()

    result = compare(project, sha(9), sha(5), "--only", "old", code=0)
    assert [one["base"] for one in result["verdicts"] if one["case_name"] == "new"] == [510]


def test_a_commit_does_not_fail_against_itself_nor_does_the_night_after_a_dip(project):
    project.series([*noisy(900, 12), 600, *noisy(901, 3)])
    project.ingest()

    [itself] = compare(project, sha(12), sha(12), code=0)["verdicts"]
    assert (itself["base"], itself["change_pct"]) == (600, 0)
    assert compare(project, sha(12), sha(13), code=0)["verdicts"][0]["base"] == 600


def test_an_unsettled_drop_says_which_runs_to_make_and_they_settle_it(project):
    project.series([400, 950, 520, 1010, 450, 300, 870, 610, 980, 430, 350, 1000])
    project.series(noisy(900, 12), "fine")
    push(project, 500)
    push(project, 900, "fine")
    project.ingest()

    said = project.run("compare", "main", "PR 5", code=3).stdout
    assert said.startswith(f"PR 5 (abcdef1) against main ({sha(11)[:7]}). Cannot tell")
    assert "needs more runs (worst: Throughput -50.0 %)" in said
    assert "unsettled: 3 runs of each side would settle it" in said
    for repeat in (1, 2):
        push(project, 500 + repeat, night=30 + repeat)
        push(project, 1000 + repeat, commit=sha(11), night=30 + repeat)
    project.ingest()
    assert compare(project, sha(11), "abcdef1", code=1)["verdicts"][0]["base"] == 1001


def test_runs_of_the_base_under_an_earlier_config_are_no_repeats(project):
    for night, value in enumerate(around(1000, 6)):
        project.night(night, throughput=value, config="batch: 8")
    project.night(6, throughput=700, config="batch: 4", commit=sha(5))
    project.night(7, throughput=701, config="batch: 4", pr=5)
    project.ingest()

    assert compare(project, "main", "#5", code=0)["verdicts"][0]["base"] == 700


def test_a_shallow_clone_works_if_it_shows_the_fork_point_and_else_gets_the_remedy(project):
    history = project.repository(40, every=4)
    [head] = project.grow("feature", 1, fork=history[38])
    project.series(noisy(1000, 10))
    push(project, 1001, commit=head)
    project.run("ingest", "results")

    def in_clone(name, depth, *options, code):
        source = (project.folder / "engine").as_uri()
        project.git("clone", "--quiet", f"--depth={depth}", *options, source, f"../{name}")
        return project.run("compare", "main", head, "--repo", name, "--format", "json", code=code)

    assert "--unshallow" in in_clone("no-fork", 1, "--no-single-branch", code=2).stderr
    assert "fetch main" in in_clone("no-main", 50, "--branch=feature", code=2).stderr
    assert "that has runs" in in_clone("no-runs", 2, "--no-single-branch", code=2).stderr
    assert history[36] in in_clone("enough", 10, "--no-single-branch", code=0).stdout
    project.ingest()
    assert (
        history[36]
        in project.run("compare", "main", head, "--repo", "no-runs", "--format", "json").stdout
    )


@pytest.mark.parametrize(
    ("base", "head", "code"),
    [("+++", "x+", 0), ("+++", "+x+", 1), ("+++", "xxx+", 1), ("+x+", "+x+", 0), ("+x+", "xx", 1)],
)
def test_good_repeats_hide_no_failure_but_that_of_a_first_try(project, base, head, code):
    project.series(noisy(1000, 20, 0.01))
    for night, outcomes, facts in ((20, base, {}), (30, head, {"pr": 5})):
        for repeat, outcome in enumerate(outcomes):
            value, log = (1000 + repeat, None) if outcome == "+" else (None, livelock())
            project.night(night, "r1", value, log, time=at(night + repeat / 100), **facts)
    project.ingest()

    result = compare(project, "main", "#5", code=code)
    assert result["failures"]


def test_a_pattern_that_matches_no_case_is_an_error(project):
    project.series(noisy(1000, 10))
    push(project, 1000)
    project.ingest()

    assert "matches no case" in project.run("compare", "main", "#5", "--only", "x*", code=2).stderr


def test_a_head_that_has_lost_a_metric_does_not_pass(project):
    project.series(noisy(1000, 10), ttft_p99=400)
    push(project, 1000)
    project.ingest()

    [unverified] = compare(project, "main", "#5", code=3)["unverified"]
    assert "no TTFT p99" in unverified["reason"]


def test_another_branchs_runs_of_the_base_commit_are_not_the_base(project):
    project.series(noisy(1000, 20))
    project.series([700], start=19, branch="old-image", time=at(19, 3))
    push(project, 700)
    project.ingest()

    assert verdicts(compare(project, "main", "#5", code=1)) == {"r1": "regression"}


def test_a_loss_of_requests_is_the_bases_too_only_if_it_is_no_worse(project):
    project.series(noisy(1000, 10))
    for night, completed, facts in ((10, 30, {}), (11, 30, {"pr": 5}), (12, 16, {"pr": 6})):
        project.night(night, throughput=990 + night, result={"completed": completed}, **facts)
    project.ingest()

    compare(project, "main", "#5", code=0)
    [failure] = compare(project, "main", "#6", code=1)["failures"]
    assert failure["relation"] == "the same, but worse on the head"


@pytest.mark.parametrize("had_its_rate_before", [False, True])
def test_a_head_that_has_the_very_figures_of_an_earlier_commit_does_not_pass(
    project, had_its_rate_before
):
    nights = list(zip(noisy(1000, 12), noisy(400, 12), strict=True))
    if had_its_rate_before:
        nights[2] = nights[8][0], nights[2][1]
    for night, (rate, ttft) in enumerate(nights):
        project.series([rate], start=night, ttft_p99=ttft)
    project.series([nights[8][0]], start=12, ttft_p99=nights[8][1], pr=5)
    project.ingest()

    assert "very figures of an earlier commit" in compare(project, "main", "#5", code=3)["summary"]


def test_a_noisy_case_passes_only_if_the_night_could_see_a_serious_loss_in_it(project):
    project.series(noisy(1000, 12, 0.07), "noisy")
    project.series(noisy(1000, 12, 0.3), "blind")
    project.series(noisy(1000, 12), "quiet")
    for commit, case, value in (("aaaaaa1", "noisy", 1000), ("aaaaaa2", "noisy", 700)):
        push(project, value, case, commit)
        push(project, 1000, "quiet", commit)
    push(project, 1000, "blind", "aaaaaa3")
    project.ingest()

    def exit_code(head, case):
        arguments = ["compare", "main", head, "--only", case]
        return CliRunner().invoke(main, arguments).exit_code

    assert project.column("SELECT case_name FROM cases WHERE reason LIKE 'too noisy%'") == ["blind"]
    assert exit_code("aaaaaa1", "noisy") == 0
    assert exit_code("aaaaaa2", "noisy") in (1, 3)
    assert exit_code("aaaaaa3", "blind") == 3
