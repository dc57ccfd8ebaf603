"""Start the command, as `perfsanity` or `python -m perfsanity`."""

import sys
import traceback
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

PACKAGES = ("analysis", "dashboard", "data", "ingest", "report")


class OwnPackages:
    """Finds our packages beside this one. A user's project may well have a `data` of its own."""

    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        home = str(Path(__file__).parents[1])
        return PathFinder.find_spec(name, [home]) if name in PACKAGES else None


def main() -> None:
    sys.meta_path.insert(0, OwnPackages)
    try:
        from perfsanity import cli
    except Exception:
        # Python would end with 1, which is the gate's word for a regression.
        traceback.print_exc()
        print("error: perfsanity could not start, so this is no verdict", file=sys.stderr)
        sys.exit(2)
    cli.main(prog_name="perfsanity")


if __name__ == "__main__":
    main()
