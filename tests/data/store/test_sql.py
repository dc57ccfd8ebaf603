"""The views, and the sandbox around people's SQL."""

import duckdb
import pytest

from data.errors import UserError
from data.store import sandbox
from tests.project import around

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
