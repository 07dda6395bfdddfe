"""One worker for many Python mutants, since starting numba costs more than most checks."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpt2course.checking import probes
from gpt2course.checking.allowance import Allowance
from gpt2course.checking.runners import Crashed, OutOfTime, Runner, in_worker


class ReusedWorker:
    """Unlike a `SharedWorker`, it outlasts an exception. So it is not for work on a GPU."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._runner: Runner | None = None
        self.crashed = False  # on the latest answer, perhaps from damage done by an earlier one

    @contextlib.contextmanager
    def __call__(self, parent: Path, folder: Path) -> Iterator[Runner]:
        fresh, self.crashed = True, False

        def run(probe: Callable[..., Any], arguments: dict[str, Any], allowance: Allowance) -> Any:
            nonlocal fresh
            if self._runner is None:
                own = self._stack.enter_context(tempfile.TemporaryDirectory())
                self._runner = self._stack.enter_context(in_worker(parent, Path(own)))
            try:
                if fresh:
                    self._runner(probes.forget_library, {}, allowance)
                    fresh = False
                return self._runner(probe, arguments, allowance)
            except (Crashed, OutOfTime) as error:
                self.crashed = isinstance(error, Crashed)
                self.close()
                raise

        yield run

    def close(self) -> None:
        self._runner = None
        self._stack.close()
