"""Profiler traces and kernel summaries, to GPU time by kernel."""
