"""What logs say: rules, a scanner, and what its findings mean for a run."""
