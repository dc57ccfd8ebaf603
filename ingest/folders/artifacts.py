"""The folders of AIPerf's artifacts that look like runs and are none."""

from pathlib import Path

from data.errors import UserError
from ingest.documents import read_side_file
from ingest.source import dig


def is_run_folder(folder: Path) -> bool:
    """Whether a folder of artifacts is a run's, by `aiperf/exporters` in 0.13."""
    if folder.name in ("logs", "aggregate") and (folder.parent / "profile_runs").is_dir():
        # They speak of all the repeats, each of which has a folder of its own.
        return False
    if folder.parent.name != "phases":
        return True
    root = folder.parent.parent
    # The export at the top is the run. Without it, only the manifest tells the warm-up.
    return not any(root.glob("*aiperf.json*")) and folder.name not in _warm_ups(root)


def _warm_ups(root: Path) -> list[object]:
    manifest = root / "phase_manifest.json"
    try:
        phases = dig(read_side_file(manifest), "phases") if manifest.is_file() else None
    except UserError:
        phases = None
    listed = phases if isinstance(phases, list) else []
    named = [dig(phase, "phase_name") for phase in listed if dig(phase, "phase_kind") == "warmup"]
    return ["warmup", *named]
