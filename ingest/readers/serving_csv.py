"""The `summary.csv` of `vllm bench sweep serve`: its serving results again, one in each row."""

import ast
import csv
import json
from contextlib import suppress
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
_ERROR_LISTS = ("errors", "failed_requests")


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
            results.append(read_result({key: _value(key, text) for key, text in cells.items()}))
    return results


def _value(column: str, text: str) -> Any:
    """What pandas wrote this cell from. It turns 8 into 8.0 in a column with gaps."""
    if text.startswith(("[", "{")):
        # The other lists have an entry for each request or token, and are slow to parse.
        if (text.startswith("{") or column in _ERROR_LISTS) and len(text) < MIB:
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                if isinstance(nested := ast.literal_eval(text), dict | list):
                    return nested
        return []
    try:
        item = json.loads(text.lower())
    except ValueError:
        return text or None
    return int(item) if isinstance(item, float) and item.is_integer() else item
