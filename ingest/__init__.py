"""Files to runs: a reader for each format, rules for logs, and git history."""
