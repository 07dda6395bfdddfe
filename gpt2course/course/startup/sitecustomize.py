"""Python runs this as it starts, if this folder is on PYTHONPATH. See gpt2course.course.uses.

It appends to the file $GPT2COURSE_USES the path of each file of the course that is run or read.
"""

import os
import re
import sys
from types import FrameType
from typing import Any

_OURS = re.compile(r"/(gpt2course|gpt2lib|ptxsim)/(?!.*(__pycache__|site-packages)/)")
# These read the whole library, but only to copy it.
_COPIERS = re.compile(r"/gpt2course/(answers|workspace)/\w+\.py$")
_noted: set[str] = set()


def _is_copying(frame: FrameType | None) -> bool:
    while frame and not _OURS.search(frame.f_code.co_filename):
        frame = frame.f_back
    return bool(frame and _COPIERS.search(frame.f_code.co_filename))


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        path = getattr(arguments[0], "co_filename", "")
    elif event == "open":
        path = str(arguments[0])
    else:
        return
    log = os.environ.get("GPT2COURSE_USES")
    if not log or path == log or path in _noted or not _OURS.search(path):
        return
    if event == "exec" or not _is_copying(sys._getframe().f_back):
        _noted.add(path)
        with open(log, "ab") as file:
            file.write(os.fsencode(path) + b"\n")


sys.addaudithook(_note)
