"""What makes files that were loaded before worth reading again."""

import pytest

from ingest.folders import discovery


@pytest.mark.parametrize(
    "name", ["ingest/logs/rules.toml", "data/model/readings.toml", "data/model/workload.py"]
)
def test_new_rules_make_a_new_version_of_the_readers(tmp_path, monkeypatch, name):
    monkeypatch.setattr(discovery, "__file__", str(tmp_path / "ingest/folders/discovery.py"))
    (rules := tmp_path / name).parent.mkdir(parents=True)
    rules.write_text("old")
    before = discovery.readers_version()

    rules.write_text("new")
    assert discovery.readers_version() != before
