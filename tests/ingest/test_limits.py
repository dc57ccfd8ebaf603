"""Input beyond a stated limit is refused by name, and a table is the same in blocks of any size."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.errors import UserError
from ingest import reading
from ingest.reading import Guide, read_results
from ingest.tables import delimited
from tests.samples import serving

HEADER = "case,gpu,commit,output_token_throughput\n"


@pytest.mark.parametrize(
    ("module", "limit", "name", "text", "message"),
    [
        (delimited, "MAX_CELLS", "a.csv", HEADER + "a,B200,v1,5\n" * 300, "cells or .* split it"),
        (delimited, "MAX_TEXT", "a.csv", HEADER + "a,B200,v1,5\n" * 300, "cells or .* split it"),
        (
            reading,
            "MAX_JSON_VALUES",
            "a.json",
            json.dumps(serving() | {"itls": [0.01] * 20_000}),
            "over 1,000 values .* split it",
        ),
        (reading, "MAX_JSON_KEYS", "a.jsonl", f"{json.dumps(serving())}\n" * 300, "1,000 keys"),
    ],
    ids=["cells", "text", "values", "keys"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit, name, text, message):
    (path := tmp_path / name).write_text(text)
    assert read_results(path, Guide())

    monkeypatch.setattr(module, limit, 1000)
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        read_results(path, Guide())


@given(
    rows=st.lists(st.lists(st.text('a1,"\n é', max_size=5), min_size=3, max_size=3), min_size=1),
    ending=st.sampled_from(["\n", "\r\n"]),
    block=st.integers(1, 60),
)
def test_cells_do_not_depend_on_where_blocks_end(rows, ending, block):
    file = io.StringIO(newline="")
    csv.writer(file, lineterminator=ending).writerows(rows)
    file.seek(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        cells = delimited.read_cells(file, ",", 3, 2, {2})

    assert [[cell.strip() for cell in row] for row in cells.to_numpy().tolist()] == [
        [cell.strip() for cell in row] for row in rows
    ]
    assert list(cells.index) == list(range(2, 2 + len(rows)))
