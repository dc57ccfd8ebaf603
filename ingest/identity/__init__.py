"""Tell which runs are one benchmark, so that each is stored exactly once."""
