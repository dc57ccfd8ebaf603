"""Narrowing to a team, hard limits, and settings that can have no effect."""

import pytest

from data import store
from data.errors import UserError
from data.model.settings import load_settings
from data.store import incidents
from perfsanity.jobs import status, teams
from tests.project import around

OWNERS = """
[[cases]]
match = "r1_*"
team = "moe"
[[cases]]
match = "llama_*"
team = "dense"
"""


def test_an_incident_that_spans_teams_speaks_to_each_of_its_own_cases(project):
    project.settings(OWNERS)
    project.series(around(1000, 14) + around(600, 5), "r1_con4")
    project.series(around(500, 14) + around(400, 5), "llama_con4")
    project.series(around(500, 14) + around(450, 5), "llama_con8")
    project.series(around(700, 19), "nobodys")
    project.ingest()

    with store.reading(project.db) as db:
        settings, [whole] = load_settings(), incidents.open_incidents(db)
        [moe], [dense] = (
            teams.narrow(db, [whole], teams.lanes_of(db, settings, team))
            for team in ("moe", "dense")
        )
        assert teams.narrow(db, [whole], teams.lanes_of(db, settings, None)) == [whole]
        assert teams.narrow(db, [whole], []) == []
        with pytest.raises(UserError, match="no team 'Moe'; the teams are dense and moe"):
            teams.lanes_of(db, settings, "Moe")

    assert (moe.lead.case_name, moe.case_count, moe.worst_change_pct) == ("r1_con4", 1, -40)
    assert (dense.lead.case_name, dense.case_count) == ("llama_con4", 2)
    assert dense.worst_change_pct == -20
    assert "500 to 400" in dense.summary
    assert "r1_con4" not in dense.summary
    for part in (moe, dense):
        assert (part.incident_id, part.first_bad_commit) == (1, whole.first_bad_commit)


def test_the_newest_point_is_held_to_its_limit(project):
    project.settings("""
        [[cases]]
        match = "exempt"
        limits = {}
        [[cases]]
        match = "*"
        limits = { ttft_p99 = 505, output_token_throughput = 1000 }
    """)
    for case, values in {
        "over": [400, 600, 400, 520, 505.2],
        "back": [400, 600, 600, 600, 500],
        "at-the-limit": [505] * 5,
        "exempt": [900] * 5,
        "one-bad-repeat": [400] * 5,
    }.items():
        project.series(values, case, metric="ttft_p99")
    for repeat in (401, 900):
        project.series([repeat], "one-bad-repeat", start=4, metric="ttft_p99")
    project.series([1100, 1100, 1100, 1100, 950], "under")
    project.series([900] * 5, "stopped-long-ago", start=-40, metric="ttft_p99")
    project.series([None] * 4 + [10], "back", pr=7)
    project.ingest()

    with store.reading(project.db) as db:
        settings = load_settings()
        found = status.breaches(db, settings, teams.lanes_of(db, settings, None))

    at = f"at {project.commit(4)[:7]} on 9 January"
    assert [(one.lane.case_name, one.sentence) for one in found] == [
        ("under", f"Throughput was 950 tokens/s {at}, below the limit of 1,000."),
        (
            "over",
            f"TTFT p99 was 505.2 ms {at}, above the limit of 505. That makes 2 results in a row.",
        ),
    ]


def test_settings_that_can_have_no_effect_are_warned_of(project):
    project.series([1000] * 3, "r1_con4", ttft_p99=400)
    project.series([3] * 3, "llama_con4", metric="joules")
    project.ingest()
    sound = OWNERS + "[teams.moe]\n[teams.dense]\n"
    slips = {
        "": [],
        '[[cases]]\nmatch = "r1_*"\nlimits = { ttft_p99 = 1 }': [],
        '[[cases]]\nmatch = "r2_*"': ["'r2_*' matches no case;"],
        '[[cases]]\nmatch = "r1_*"\ngpu = "H200"': ["'r1_*' matches no case on H200"],
        "[teams.vision]": ["team 'vision' owns no case"],
        '[[cases]]\nmatch = "r1_con4"\nteam = "shadowed"': ["team 'shadowed' owns no case"],
        '[[cases]]\nmatch = "*"\nlimits = { p99_ttft = 1 }': ["is called ttft_p99"],
        '[[cases]]\nmatch = "*"\nlimits = { tpot_p99 = 1 }': ["no such case has that metric"],
        '[[cases]]\nmatch = "*"\nlimits = { joules = 1 }': ["under [metrics.joules]"],
    }
    expected = {sound + slip: texts for slip, texts in slips.items()}
    expected[OWNERS + "[teams.moe]"] = ["team 'dense' gets no report of its own; add [teams.dense]"]

    with store.reading(project.db) as db:
        for text, parts in expected.items():
            project.settings(text)
            found = teams.warnings(db, load_settings())
            assert len(found) == len(parts), found
            assert all(part in warning for part, warning in zip(parts, found, strict=True)), found


def test_a_mistyped_metric_to_detect_on_is_warned_of(project):
    project.settings('[detection]\nmetrics = ["ttft_99", "tpot_median", "score"]')
    project.series([1, 1], metric="score")
    project.ingest()

    [warning] = project.run("status").stderr.splitlines()
    assert "no case has 'ttft_99'" in warning
