"""The two ways in which a notebook can hold no answer to check."""


class Unanswered(Exception):
    """There is nothing to check yet."""


class Unreadable(Exception):
    """There is an attempt, but it cannot be made into a file of the library."""
