"""The one error that commands and notebooks show without a traceback."""

import errno

_FULL = "the disk is full. Free some space, and try again"
_ADVICE = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EROFS: "the disk is read-only. Work in a copy on another disk",
    errno.EACCES: "Permission denied",
}


class CourseError(Exception):
    """Something that the user can mend. The message says what, where and how."""

    def _render_traceback_(self) -> list[str]:  # what IPython shows
        return str(self).split("\n")


def in_plain_words(error: Exception) -> str:
    """The error's own message, or for a disk that refuses, which file and what to do."""
    if isinstance(error, OSError) and error.errno in _ADVICE:
        return f"{error.filename or 'a file cannot be written'}: {_ADVICE[error.errno]}"
    return str(error)
