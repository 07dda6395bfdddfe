"""How a command ends: on an error, on Ctrl-C, or with its output unread, as after `| head`."""

import errno
import functools
import os
import stat
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, ParamSpec, TextIO

Arguments = ParamSpec("Arguments")
UNREAD = 141  # what a shell reports for a program that a closed pipe has ended


class _Output:
    """A stream that leads nowhere once its pipe or terminal has closed.

    It ends the command by SystemExit, which no `except OSError` can mistake for a failing disk.
    """

    def __init__(self, stream: TextIO, ends_the_command: bool) -> None:
        self._stream, self._ends_the_command = stream, ends_the_command

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, writing: Callable[[], object]) -> None:
        try:
            writing()
        except OSError as error:
            descriptor = self._stream.fileno()
            hung_up = error.errno == errno.EIO and stat.S_ISCHR(os.fstat(descriptor).st_mode)
            if not (hung_up or isinstance(error, BrokenPipeError)):
                raise
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), descriptor)
            if self._ends_the_command:
                raise SystemExit(UNREAD) from None


def command(main: Callable[Arguments, int]) -> Callable[Arguments, int]:
    """Make a command's `main` end in silence, with status 141, once its output has no reader."""

    @functools.wraps(main)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> int:
        if sys.stdout is None or sys.stderr is None:  # started with no output at all
            return main(*args, **kwargs)
        out: Any = _Output(sys.stdout, ends_the_command=True)
        err: Any = _Output(sys.stderr, ends_the_command=False)
        with redirect_stdout(out), redirect_stderr(err):
            try:
                return main(*args, **kwargs)
            finally:
                out.flush()

    return guarded


def status_of(work: Callable[[], int | None]) -> int:
    """Do a command's work. What a user can mend is told in a line, with no traceback."""
    try:
        return work() or 0
    except (OSError, ValueError, MemoryError, NotImplementedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
