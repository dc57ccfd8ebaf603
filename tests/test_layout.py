"""What makes the code easy to find one's way in. `make lint` checks the imports."""

import ast
from collections import Counter
from pathlib import Path

from perfsanity.__main__ import PACKAGES

ROOT = Path(__file__).parents[1]
MODULES = {
    path.relative_to(ROOT): ast.parse(path.read_text())
    for package in (*PACKAGES, "perfsanity")
    for path in (ROOT / package).rglob("*.py")
}


def test_no_two_classes_share_a_name():
    nodes = (node for module in MODULES.values() for node in ast.walk(module))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_store_talks_to_the_database():
    talkers = {
        path.parts[0]
        for path, module in MODULES.items()
        for node in ast.walk(module)
        if isinstance(node, ast.Attribute) and node.attr in ("execute", "fetchall")
    }
    assert talkers == {"data"}
