"""What a recovery says of its fix."""

import pytest

from tests.project import around
from tests.repositories import add_commits, chores

RANGE = [
    ("Parse faster (#41)", {"engine/tools.py": "tool_call_budget = measure(1)\n"}),
    ("Rework the queue (#42)", {"engine/scheduler.py": "queue_length = measure(1)\n"}),
    ("Tidy", {"engine/tables.py": "table_rows = measure(1)\n"}),
]


@pytest.fixture
def recover(project):
    """Fall within RANGE, and recover over three commits, of which the second is given."""
    engine = project.folder / "engine"
    project.commits = add_commits(engine, chores(12))
    suspects = add_commits(engine, RANGE)
    project.commits += suspects[-1:] + add_commits(engine, chores(3, "Later"))

    def recovered(message, files=None, level=1000):
        fix = message.format(*suspects), files or {"engine/other.py": "other = 1\n"}
        healed = add_commits(engine, [*chores(1, "Before"), fix, *chores(1, "After")])
        project.commits += healed[-1:] + add_commits(engine, chores(5, "Last"))
        project.series(around(1000, 12) + around(700, 4) + around(level, 6))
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


@pytest.mark.parametrize("message", ["Tune", "Mend #410", "Mend #4"])
def test_otherwise_it_gives_the_range(recover, message):
    incident, _, healed = recover(message)

    assert incident["fix_commit"] is None and "fix" not in incident["summary"].lower()
    assert f"Recovered at {healed[2][:7]} or one of the 2 commits before" in incident["summary"]


def test_a_partial_fix_says_how_much_came_back(recover):
    incident, _, healed = recover("Mend #41", level=910)

    assert incident["is_open"] and healed[1][:7] in incident["summary"]
    assert "brought back 70 % of the loss (to 910)" in incident["summary"]
