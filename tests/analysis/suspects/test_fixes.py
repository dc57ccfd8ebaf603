"""What a recovery says of its fix."""

import pytest

from tests.project import around
from tests.repositories import add_commits, chores

RANGE = [
    ("Parse faster (#41)", {"engine/tools.py": "tool_call_budget = measure(1)\n"}),
    ("Rework the queue (#42)", {"engine/scheduler.py": "queue_length = measure(1)\n"}),
    ("Fix typos (#43)", {"docs/queue.md": "words\n"}),
]


@pytest.fixture
def recover(project):
    """Fall within RANGE, and recover over three commits, of which the second is given."""
    engine = project.folder / "engine"
    project.commits = add_commits(engine, chores(12))
    suspects = add_commits(engine, RANGE)
    project.commits += suspects[-1:] + add_commits(engine, chores(3, "Later"))

    def recovered(message, files=None, levels=(1000,), then=()):
        fix = message.format(*suspects), files or {"engine/other.py": "other = 1\n"}
        healed = add_commits(engine, [*chores(1, "Before"), fix, *(then or chores(1, "After"))])
        project.commits += healed[-1:] + add_commits(engine, chores(11, "Last"))
        later = [value for level in levels for value in around(level, 6)]
        project.series(around(1000, 12) + around(700, 4) + later)
        project.ingest()
        [incident] = project.incidents("kind = 'regression'")
        return incident, suspects, healed

    return recovered


@pytest.mark.parametrize(
    "message",
    ["Back out\n\nThis reverts commit {0}.", "Mend the slowdown of {0:.9}", "Mend #41 (#57)"],
)
def test_a_commit_that_reverts_or_names_a_suspect_is_the_fix(project, recover, message):
    incident, suspects, healed = recover(message)

    assert incident["fix_commit"] == healed[1]
    assert f"Fixed by {healed[1][:7]}" in incident["summary"]
    assert "all of the loss" in incident["summary"]
    assert project.column("SELECT commit_sha FROM suspects WHERE rank = 1") == [suspects[0]]


def test_a_commit_on_the_same_lines_is_a_guess(recover):
    incident, _, healed = recover("Tune", {"engine/tools.py": "tool_call_budget = measure(2)\n"})

    assert incident["fix_commit"] is None
    assert f"The fix may be {healed[1][:7]}" in incident["summary"]


@pytest.mark.parametrize("message", ["Tune", "Mend #410", "Mend #4", "Rename a flag, as #43 says"])
def test_otherwise_it_gives_the_range(recover, message):
    incident, _, healed = recover(message)

    assert incident["fix_commit"] is None and "fix" not in incident["summary"].lower()
    assert f"Recovered at {healed[2][:7]} or one of the 2 commits before" in incident["summary"]


def test_a_partial_fix_says_how_much_came_back(recover):
    incident, _, healed = recover("Mend #41", levels=[910])

    assert incident["is_open"] and healed[1][:7] in incident["summary"]
    assert "brought back 70 % of the loss, to 910" in incident["summary"]


def test_a_fix_gets_no_credit_for_what_came_back_later(recover):
    incident, _, _ = recover("Mend #41", levels=[880, 1000])

    assert "brought back 60 % of the loss, to 880" in incident["summary"]


def test_a_revert_that_is_taken_back_is_no_fix(project, recover):
    again = [('Revert "Back out"', {"engine/other.py": "other = 2\n"})]
    incident, _, _ = recover("Back out\n\nThis reverts commit {0}.", then=again)

    assert incident["fix_commit"] is None
    assert not project.sql("FROM suspects WHERE reason LIKE '%reverted%'")
