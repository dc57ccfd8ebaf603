"""Findings that can share a cause, under one lasting id."""
