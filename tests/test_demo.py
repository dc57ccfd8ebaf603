from data.store import reading
from data.store.requests import load_timings
from tests.project import around


def test_the_demo_tells_its_stories_and_leaves_real_data_alone(project, monkeypatch):
    project.series(around(1000, 3))
    project.ingest()
    real = project.db.read_bytes()
    monkeypatch.setenv("PERFSANITY_DB", str(project.db))

    assert "real data" in project.run("demo", "--no-serve", "--db", project.db, code=2).stderr
    printed = " ".join(project.run("demo", "--no-serve").stdout.split())

    assert project.db.read_bytes() == real
    assert "synthetic" in printed
    assert "992 to 615 tokens/s" in printed
    assert "`paged_attention` takes 2.1 times as long for each call" in printed
    assert "fell 92 % (0.78 to 0.06)" in printed
    assert "prompt length rose from 4,000 to 6,000 tokens" in printed
    demo = project.folder / "perfsanity-demo/demo.duckdb"
    monkeypatch.setenv("PERFSANITY_DB", str(demo))
    story = (
        "FROM changes WHERE case_name LIKE '%8k1k_con4' AND metric LIKE 'out%' ORDER BY run_time"
    )
    assert [(one["before_value"], one["after_value"]) for one in project.sql(story)] == [
        (992, 615.3),
        (615.3, 990.2),
    ]
    assert [
        (incident["kind"], incident["cause"], incident["is_open"])
        for incident in project.incidents("true")
    ] == [
        ("failure", "code", False),
        ("improvement", "unknown", False),
        ("failure", "infrastructure", False),
        ("regression", "config", True),
        ("regression", "code", False),
        ("regression", "workload", True),
        ("regression", "code", True),
        ("missing", "unknown", True),
        ("regression", "code", True),
        ("improvement", "unknown", False),
        ("regression", "unknown", True),
        ("failure", "config", True),
        ("failure", "config", True),
    ]
    [reason] = project.column("SELECT reason FROM suspects WHERE incident_id = 7 AND rank = 1")
    assert "paged_attention.cu" in reason

    # The stall is in the request data too, and counts once.
    stalls = """SELECT run_id, list(kind) AS kinds FROM events
        WHERE case_name LIKE '%8k1k_con4' AND seconds > 0 GROUP BY 1"""
    stalled = {row["run_id"]: row["kinds"] for row in project.sql(stalls)}
    assert list(stalled.values()) == [["jit_stall"]] * 4
    with reading(demo) as db:
        assert [round(one.paused_seconds) for one in load_timings(db, stalled).values()] == [20] * 4

    assert "paged_attention" in project.run("compare", "v1.0", "v1.1", code=1).stdout
