"""Load results: from files to stored runs."""
