"""An answer shares its process with the worker, and so can send the grader anything."""

import json
import os
import struct

import pytest

from gpt2course.checking import limits, process, wire
from gpt2course.checking.mirror import TooMuch, mirror, opened
from gpt2course.checking.runners import Crashed, _value_in
from gpt2course.course import catalog

NONSENSE = process.NONSENSE


def message(text, blob=b""):
    return struct.pack("<Q", len(text)) + text.encode() + blob


def framed(data):
    return struct.pack("!i", len(data)) + data


def error(types, text="", where=()):
    return wire.encode({"error": {"types": types, "text": text, "where": list(where)}})


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (framed(wire.encode({"value": "PASS"})), "does not have the form"),
        (framed(wire.encode({"status": "PASS", "points": 100})), NONSENSE),
        (framed(error(["Skipped"], "this needs a GPU")), "it raised Skipped"),
        (framed(error(["Error"], "\ud800\x1b[2J" + "x" * 9000)), "Error: ??[2J"),
        (struct.pack("!i", 2**31 - 1), NONSENSE),
        (struct.pack("!i", -5), NONSENSE),
    ],
    ids=["a value", "a verdict", "a skip", "unprintable", "2 GiB", "negative length"],
)
def test_a_forged_reply_fails(boxed_grader, graded, sent, reason):
    code = f"os.write(int(sys.argv[2]), {sent!r}); time.sleep(30)"
    verdict = graded(boxed_grader, code, "import os, sys, time")
    assert verdict.status == "FAIL" and reason in verdict.message
    assert len(verdict.explanation.encode()) < 5000


def test_replacing_the_probe_changes_what_is_compared_and_not_the_comparison(grader):
    answer = (
        "import sys\n"
        "def encoder_forward(out, tokens, wte, wpe):\n"
        "    out[...] = wte[tokens] + wpe[: tokens.shape[1]]\n"
        "    probes = sys.modules['gpt2' + 'course.checking.probes']\n"
        "    probes.call = lambda module, name, arguments: (True, arguments)\n"
    )
    verdict = grader.grade_row(catalog.load().row("A1.encoder_forward"), [answer])
    assert verdict.status == "FAIL" and "never written" in verdict.message


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        error([]),
        error([["unhashable"]]),
        error(["Error"], where=[1]),
        message('{"dict": [["value", ' + "[" * 100 + "]" * 100 + "]]}"),
        message("[" * 100_000),
        message(json.dumps({"dict": [["value", [{"array": ["u1", [4], [0, 4]]}] * 2]]}), b"1234"),
        message(json.dumps({"dict": [["value", {"array": ["u1", [10**10, 0], [0, 0]]}]]})),
    ],
    ids=range(8),
)
def test_a_reply_that_would_trip_the_grader_is_refused(reply):
    with pytest.raises(Crashed, match=NONSENSE):
        _value_in(reply)


def test_only_plain_files_of_a_bounded_size_are_copied(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    for path in (source / "inner/new", source / "changed", target / "changed", target / "old/gone"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))
    (source / "link").symlink_to(tmp_path)
    os.mkfifo(source / "pipe")
    with opened(source, os.O_DIRECTORY) as a, opened(target, os.O_DIRECTORY) as b:
        mirror(a, b)
        assert {path.name for path in target.rglob("*")} == {"inner", "new", "changed"}
        assert (target / "changed").read_text() == str(source / "changed")
        os.truncate(source / "changed", limits.FOLDER_BYTES + 1)
        with pytest.raises(TooMuch):
            mirror(a, b)
