"""The way from each format to the next. A released step never changes."""
