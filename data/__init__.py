"""Records, the metric catalogue, settings and the store. All SQL lives here."""
