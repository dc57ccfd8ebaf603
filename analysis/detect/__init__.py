"""Arrays in, changes out."""
