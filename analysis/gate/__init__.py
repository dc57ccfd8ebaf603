"""Judge one commit against another."""
