"""One small module for each format. A module here is a reader if it has one of:

- `read_json(objects, source)`, given the objects of a JSON or JSON Lines file;
- `LINES`, a pattern, and `read_lines(lines)`, given the lines of any text that match it;
- `read_file(source)`, for a format that has to see the file itself.

Each returns the results it finds, and nothing if the content is not its own. A reader states what
the file says. It does not look at other files, store or judge.
"""
