"""A synthetic history, written as real-format files and ingested the normal way."""

import shutil
from pathlib import Path

from data.errors import UserError
from data.model.records import Facts, now
from data.store import lookups, reading
from ingest.folders.file_roles import Options
from perfsanity.demo.history import write_history
from perfsanity.jobs.load import ingestion

FOLDER = Path("perfsanity-demo")
LABEL = "SYNTHETIC.md"


def build(db: Path | None) -> tuple[Path, ingestion.Ingested]:
    """Make the demo afresh, and return its database with what was loaded.

    Only an earlier demo is ever replaced.
    """
    path = db or FOLDER / "demo.duckdb"
    if FOLDER.exists() and not (FOLDER / LABEL).exists():
        raise UserError(f"{FOLDER} is not the demo's own folder; run the demo from another one")
    if path.exists():
        with reading(path) as existing:
            if not lookups.is_demo(existing):
                raise UserError(f"{path} holds real data; move it away, or give --db a new file")
    try:
        path.unlink(missing_ok=True)
        for made in ("results", "engine"):
            shutil.rmtree(FOLDER / made, ignore_errors=True)
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / LABEL).write_text("Everything here was made up by `perfsanity demo`.\n")
        repo = write_history(FOLDER, now())
    except OSError as error:
        raise UserError(
            f"{FOLDER}: cannot write ({error.strerror}); run it from another folder"
        ) from error
    result = ingestion.read(path, [FOLDER / "results"], Facts(), Options(), None, repo)
    ingestion.store(path, result)
    return path, result
