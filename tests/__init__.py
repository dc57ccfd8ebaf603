"""Every result, log and config that these tests write is synthetic."""
