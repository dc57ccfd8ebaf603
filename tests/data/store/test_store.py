"""Nothing is lost: real processes, real files and real faults."""

import errno
import fcntl
import gzip
import os
import random
import resource
import shutil
import subprocess
import time
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from data import store
from data.store.transfer import state_tables
from perfsanity.cli import main
from tests.browsing import visit
from tests.project import PERFSANITY, around, at, serving_dashboard
from tests.samples import READY, crash, disaggregated, jit_miss

FORMAT_1 = Path(__file__).with_name("format-1.duckdb.gz")


def start(*arguments, **options):
    return subprocess.Popen(
        [PERFSANITY, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def leftovers(project):
    return [path.name for path in project.folder.glob(".*")]


def runs_by_case(project):
    return {
        row["case_name"]: row["runs"]
        for row in project.sql("SELECT case_name, count(*) AS runs FROM runs GROUP BY 1")
    }


@pytest.fixture
def stored(project):
    project.series(around(1000, 10) + around(800, 2))
    project.ingest()
    return project.db.read_bytes()


def test_six_ingests_and_a_triage_at_once_with_the_dashboard_and_a_shell_open(
    project, stored, page
):
    files = [project.series(around(500, 12), f"c{number}") for number in range(5)]
    with (
        serving_dashboard(project.folder, "serve") as address,
        duckdb.connect(project.db, read_only=True) as shell,
    ):
        writers = [start("ingest", file) for file in files + files[:1]]
        writers.insert(3, start("triage", 1, "--as", "acknowledged"))
        visit(page, address, "")
        assert [writer.wait() for writer in writers] == [0] * 7
        assert shell.sql("SELECT count(*) FROM runs").fetchall() == [(12,)]
        visit(page, address, "")
        expect(page.get_by_text("0 of 6")).to_be_visible()

    assert list(runs_by_case(project).values()) == [12] * 6
    assert [incident["triage"] for incident in project.incidents()] == ["acknowledged"]
    assert leftovers(project) == []
    assert not project.db.stat().st_mode & 0o222


def test_a_writer_killed_at_any_moment_stores_its_file_whole_or_not_at_all(project, stored):
    draw, killed = random.Random(0), 0
    for number in range(5):
        writer = start("ingest", project.series(around(500, 300), f"c{number}"))
        # Until it has begun its own copy, a writer has nothing to damage.
        stale = set(project.folder.glob(".*.writing-*"))
        while writer.poll() is None and set(project.folder.glob(".*.writing-*")) <= stale:
            time.sleep(0.002)
        time.sleep(draw.uniform(0, 0.15 * number))
        writer.kill()
        killed += writer.wait() != 0
        assert runs_by_case(project).get(f"c{number}") in (
            (300,) if writer.returncode == 0 else (None, 300)
        )

    project.ingest()
    assert killed
    assert sorted(runs_by_case(project).values()) == [12] + [300] * 5
    assert leftovers(project) == []


@pytest.mark.parametrize("room", [0.5, 1.0], ids=["for the copy", "for the new runs"])
def test_a_full_disk_changes_nothing(project, stored, room):
    """A limit on file size fails a write as a full disk does, and needs no rights to set up."""
    limit = int(room * len(stored))
    draw = random.Random(0)
    rows = [f"big,B200,{n:07x},{at(0)},{draw.uniform(900, 1000)}" for n in range(30_000)]
    file = project.write("big.csv", ["case,gpu,commit,time,output_token_throughput", *rows])
    writer = start(
        "ingest", file, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )

    [line] = writer.communicate()[1].splitlines()
    assert (writer.returncode, "nothing was changed" in line) == (2, True)
    assert project.db.read_bytes() == stored
    assert leftovers(project) == []


def test_a_folder_that_cannot_be_written_is_refused_and_can_still_be_read(project, stored):
    file = project.series([1], "new")
    # Root may write anywhere, unless it gives that right up.
    ordinary = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    project.folder.chmod(0o555)
    try:
        writer, reader = (
            subprocess.run([*ordinary, PERFSANITY, *arguments], capture_output=True, text=True)
            for arguments in (["ingest", file], ["status"])
        )
    finally:
        project.folder.chmod(0o755)

    assert (writer.returncode, reader.returncode) == (2, 0)
    assert "Permission denied" in writer.stderr
    assert project.db.read_bytes() == stored


def test_a_file_system_that_cannot_lock_is_not_written_to(project, stored, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    project.series([1], "new")

    assert "No locks" in project.ingest(code=2).stderr
    assert project.db.read_bytes() == stored


@pytest.mark.parametrize("kind", ["text", "empty", "cut", "foreign", "newer"])
def test_a_newer_database_or_another_file_is_refused_untouched(project, stored, kind):
    project.db.chmod(0o644)
    if kind in ("foreign", "newer"):
        with duckdb.connect(project.db) as db:
            db.execute(
                "DROP TABLE stored.format"
                if kind == "foreign"
                else "UPDATE stored.format SET version = 99"
            )
    else:
        project.db.write_bytes(
            {"text": b"case,gpu\n" * 9999, "empty": b"", "cut": stored[:20_000]}[kind]
        )
    before = project.db.read_bytes()

    for command in (["status"], ["analyze"], ["ingest", project.series([1], "new")]):
        assert ("newer release" if kind == "newer" else "perfsanity database") in project.run(
            *command, code=2
        ).stderr
    assert project.db.read_bytes() == before


def test_a_database_of_format_1_opens_whole(project):
    """The file was written by release 0.1.0 from synthetic runs. Never write it again."""
    project.db.write_bytes(gzip.decompress(FORMAT_1.read_bytes()))

    for _ in range(2):
        assert runs_by_case(project) == {"slow": 10, "broken": 2}
        assert [
            (incident["incident_id"], incident["kind"], incident["triage"], incident["cause"])
            for incident in project.incidents()
        ] == [(1, "regression", "acknowledged", "code"), (2, "failure", "new", "code")]
        counts = "SELECT (SELECT count(*) FROM {})"
        views = ("measurements", "run_config", "events", "commits", "triage_history", "stored.told")
        assert [project.column(counts.format(view))[0] for view in views] == [55, 213, 3, 10, 1, 2]
        project.run("analyze")
    assert project.column("FROM stored.format") == [store.current_format()]


def fill(project, cluster=""):
    """A little of every kind of state."""
    for night, value in enumerate(around(1000, 8) + around(620, 2)):
        project.night(
            night, f"slow{cluster}", value, [READY, *[jit_miss()] * (night >= 8)], disaggregated()
        )
    project.night(8, f"broken{cluster}")
    project.night(9, f"broken{cluster}", None, crash(f"ValueError: no{cluster}"))
    project.ingest()
    project.run("triage", 1, "--as", "acknowledged", "--note", f"mine{cluster}")


def test_an_export_restores_everything_and_adds_nothing_twice(project):
    project.repository(10)
    fill(project)
    project.run("retire", "--case", "broken")
    project.run("export", "backup")

    def everything():
        with store.reading(project.db) as db:
            state = set(state_tables(db)) - {"lineage"}
        tables = [*(f"stored.{name}" for name in state), "incidents", "changes"]
        return {table: project.sql(f"FROM {table} ORDER BY ALL") for table in tables}

    before = everything()
    project.db.unlink()
    for _ in range(2):
        project.run("ingest", "backup")
        assert everything() == before


def test_exports_of_two_clusters_merge_and_keep_their_triage(project):
    for cluster in "AB":
        fill(project, cluster)
        project.run("export", f"exports/{cluster}")
        project.db.unlink()
        shutil.rmtree("results")

    for _ in range(2):
        project.run("ingest", "exports")
        assert sum(runs_by_case(project).values()) == 24
        found = [
            (incident["kind"], incident["case_count"], incident["triage"])
            for incident in project.incidents("true")
        ]
        assert found == [
            ("regression", 2, "acknowledged"),
            ("failure", 1, "new"),
            ("failure", 1, "new"),
        ]
        assert project.column("SELECT note FROM triage_history ORDER BY 1") == ["mineA", "mineB"]


def test_a_damaged_export_changes_nothing(project, stored):
    project.run("export", "backup")
    project.write("backup/measurement.parquet", b"PAR1")

    assert "damaged" in project.run("ingest", "backup", code=2).stderr
    assert project.db.read_bytes() == stored


def test_a_shell_that_holds_the_file_for_writing_blocks_neither_reader_nor_writer(project, stored):
    """Root's shell opens it so whatever its mode, and may leave a log of its own changes."""
    project.db.chmod(0o644)
    project.series([1], "new")
    with duckdb.connect(project.db) as shell:
        shell.execute("CREATE TABLE scribble AS SELECT 1")
        assert [start(*command).wait() for command in (["status"], ["ingest", "results"])] == [0, 0]

    assert runs_by_case(project) == {"r1": 12, "new": 1}


def test_damage_or_a_fault_is_never_taken_for_a_verdict(project, stored, monkeypatch):
    project.db.chmod(0o644)
    told = []
    for place in range(3 * 4096 + 100, len(stored), 2**18):
        project.db.write_bytes(stored[:place] + b"garbage!" + stored[place + 8 :])
        result = CliRunner().invoke(main, ["compare", "main", "main"])
        # A block that the comparison does not read does it no harm.
        told += [result.stderr] if result.exit_code else []
        assert result.exit_code in (0, 2)
    assert told and all("restore it from an export" in text for text in told)

    monkeypatch.setattr(store.file, "_require", lambda path: 1 / 0)
    assert CliRunner().invoke(main, ["compare", "main", "main"]).exit_code == 2
