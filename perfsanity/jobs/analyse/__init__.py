"""Analyse: from stored runs to changes, incidents and suspects."""
