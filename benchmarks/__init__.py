"""Measurements of speed, memory and error rates, on synthetic data unless they say otherwise."""
