"""The database. All SQL lives here."""

from duckdb import DuckDBPyConnection as Database

from data.store.file import Discard, reading, updating, writing
from data.store.formats import current_format
from data.store.sql import amount, column, insert, literal, records, select_lanes, value

__all__ = [
    "Database",
    "Discard",
    "amount",
    "column",
    "current_format",
    "insert",
    "literal",
    "reading",
    "records",
    "select_lanes",
    "updating",
    "value",
    "writing",
]
