"""The per-request data that benchmark tools save, to a compact summary."""
