"""Find the commit that began an incident."""
