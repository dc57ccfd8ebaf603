"""The views, and the sandbox around people's SQL."""

import re
from pathlib import Path

import duckdb
import pytest

from data.errors import UserError
from data.store import lookups, sandbox
from tests.project import around

MANUAL = (Path(__file__).parents[3] / "docs/sql.md").read_text()
VIEWS = {
    "runs": "run_id case_name gpu model branch pr commit_sha run_time status tool "
    "source output_token_throughput ttft_p99",
    "measurements": "run_id case_name gpu branch commit_sha run_time status metric value unit",
    "run_config": "run_id key value",
    "events": "run_id case_name gpu commit_sha kind occurrences seconds signature source line text",
    "changes": "case_name gpu branch metric previous_commit_sha commit_sha before_value "
    "after_value change_pct direction state incident_id",
    "incidents": "incident_id kind state triage cause summary branch last_good_commit "
    "first_bad_commit recovered_commit case_count worst_change_pct bug_url",
    "incident_cases": "incident_id case_name gpu",
}


@pytest.fixture
def db(project):
    project.series(around(1000, 10) + around(800, 2))
    project.ingest()
    return project.db


def test_the_public_views_have_their_columns_and_every_one_a_comment(db):
    with duckdb.connect(db, read_only=True) as shell:
        for view, columns in VIEWS.items():
            assert shell.sql(f"FROM {view}").columns[: len(columns.split())] == columns.split()
        for listing in ("duckdb_views()", "duckdb_columns()"):
            query = f"SELECT comment FROM {listing} WHERE schema_name = 'main' AND NOT internal"
            assert {bool(comment) for (comment,) in shell.sql(query).fetchall()} == {True}
        [(tags,)] = shell.sql("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchall()
    assert tags["storage_version"].startswith("v1.4.0")


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_text('private.txt')",
        "FROM read_blob('perfsanity.duckdb')",
        "FROM glob('*')",
        "COPY runs TO 'out.csv'",
        "COPY runs TO 'perfsanity.duckdb'",
        "EXPLAIN ANALYZE COPY runs TO 'out.csv'",
        "ATTACH 'out.db'",
        "DELETE FROM stored.run",
        "SET enable_external_access = true",
        "LOAD 'private.txt'",
    ],
)
def test_sql_cannot_read_or_write_a_file(project, db, query):
    project.write("private.txt", "hush")
    before = {path: path.read_bytes() for path in project.folder.glob("*.*")}

    with pytest.raises(UserError):
        sandbox.ask_apart(db, query)
    assert "hush" not in project.run("sql", query, code=2).output
    assert {path: path.read_bytes() for path in project.folder.glob("*.*")} == before


def test_a_query_is_limited_in_time_memory_and_rows(db):
    with pytest.raises(UserError, match="Stopped after 1 s"):
        sandbox.ask_apart(db, "SELECT sum(range % 7) FROM range(1e15::BIGINT)", 1)
    with pytest.raises(UserError, match=r"(?i)memory"):
        sandbox.ask_apart(db, "SELECT list(repeat(range::VARCHAR, 1e6::INT)) FROM range(1e5::INT)")

    answer = sandbox.ask_apart(db, "FROM range(1e12::BIGINT)")
    assert (len(answer.rows), answer.is_cut) == (sandbox.ROWS, True)


def test_json_is_one_array_of_objects_with_plain_values(project, db):
    query = "SELECT 1.5 AS a, 'nan'::DOUBLE AS b, [DATE '2026-06-08'] AS c, 2 AS a"

    assert project.sql(query) == [{"a": 1.5, "b": None, "c": ["2026-06-08"], "a_4": 2}]
    assert project.sql("FROM runs LIMIT 0") == []
    assert "empty" in project.run("sql", " ", code=2).stderr
    assert "nonsense" in project.run("sql", "SELECT nonsense FROM runs", code=2).stderr


def test_the_manual_lists_every_view(project, db):
    views = project.column("SELECT view_name FROM duckdb_views WHERE schema_name = 'main'")

    assert sorted(re.findall(r"^\| `(\w+)` \|", MANUAL, re.M)) == sorted(views)


def test_a_notebook_must_connect_again_to_see_a_new_ingest(project, db):
    notebook = {}
    with duckdb.connect(db, read_only=True) as kept:
        exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], notebook)
        project.series([800], start=12)
        project.ingest()

        assert len(notebook["runs"]) == len(kept.sql("FROM runs")) == 12
        assert len(duckdb.connect(db, read_only=True).sql("FROM runs")) == 12
        assert len(notebook["ask"]("FROM runs")) == 13


def test_the_cookbook_gives_capacity_and_a_release_and_keeps_branches_apart(project):
    for load, rates, ttft in ((8, [800, 400], 90), (64, [4000, 8000], 900), (512, [9000], 3000)):
        workload = {"model": "m", "concurrency": load, "gpu_count": 4}
        project.series(rates, f"m_con{load}", ttft_p99=ttft, **workload)
    project.series([1], "m_con512", start=-1, branch="release", model="m", concurrency=512)
    project.ingest()

    def answer(words):
        [query] = [text for title, text in lookups.example_queries().items() if words in title]
        return project.sql(query)

    assert [(one["concurrency"], one["per_gpu"]) for one in answer("serve")] == [(64, 2000)]
    assert answer("release") == [{"model": "m", "gpu": "B200", "change_pct": 0, "cases": 2}]
    assert [one["output_token_throughput"] for one in answer("night by night")] == [9000]


def test_narrowed_views_hold_only_those_cases(project):
    for case, start in (("other", 0), ("kept", 20)):
        project.series(around(1000, 10) + around(800, 2), case, start=start)
    project.ingest()
    query = """SELECT (SELECT list(DISTINCT case_name) FROM measurements),
        (SELECT list(case_name) FROM cases), (SELECT count(*) FROM incidents)"""

    assert sandbox.ask_apart(project.db, query, lanes=[("kept", "B200", None)]).rows == [
        [["kept"], ["kept"], 1]
    ]
