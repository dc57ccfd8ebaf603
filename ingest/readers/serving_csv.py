"""The `summary.csv` of `vllm bench sweep serve`: its serving results again, one in each row."""

import csv
import json
from typing import Any

from data.errors import UserError
from data.model.records import Result
from ingest.files import MIB, blaming, read_text
from ingest.readers.serving_json import read_result
from ingest.source import Source

MAX_SUMMARY = 64 * MIB
_COLUMNS = {"run_number", "completed", "output_throughput"}
# The client writes these itself, as null where they are not set.
_NULLABLE = ("label", "max_concurrency")


def read_file(source: Source) -> list[Result]:
    if not set(source.head.partition("\n")[0].strip().split(",")) >= _COLUMNS:
        return []
    results = []
    # A detailed result has a list of every request's text in one cell.
    csv.field_size_limit(MAX_SUMMARY)
    rows = csv.DictReader(read_text(source.path, MAX_SUMMARY).splitlines(keepends=True))
    for row in rows:
        with blaming(f"line {rows.line_num}"):
            if None in row or None in row.values():
                raise UserError("the row is cut off or too long; save the file again")
            cells = {key: text for key, text in row.items() if key and (text or key in _NULLABLE)}
            results.append(read_result({key: _value(text) for key, text in cells.items()}))
    return results


def _value(text: str) -> Any:
    """What pandas wrote this cell from. It turns 8 into 8.0 in a column with gaps."""
    if text.startswith("["):
        return []
    try:
        item = json.loads(text.lower())
    except ValueError:
        return text or None
    return int(item) if isinstance(item, float) and item.is_integer() else item
