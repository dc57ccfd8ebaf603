"""From paths to runs: find the files, give them their facts, and join results with their logs."""
