"""The one kind of error that is shown to people."""


class UserError(Exception):
    """Something a person can put right. Its message names the place and the remedy."""
