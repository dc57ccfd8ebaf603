"""Rank the commits that could have caused an incident."""
