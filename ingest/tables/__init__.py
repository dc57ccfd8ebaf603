"""The meaning of a plain table's cells."""
