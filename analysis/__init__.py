"""Runs to changes, incidents, explanations and comparisons. Nothing here reads or writes."""
