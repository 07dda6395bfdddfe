"""Finds the exercises that can run in the page, by checking each solution with what the page has.

    python -m gpt2course.website.exercises.survey FOLDER

FOLDER gets a tape for each, and lacking.json, which says what each of the others needs.
"""

import importlib
import json
import sys
import tempfile
import zlib
from pathlib import Path

from gpt2course.website.exercises import missing, tape

LACKING = "lacking.json"


def main(folder: Path) -> None:
    missing.install(tape.CallableHandle("torch", importlib.import_module("torch")))

    from gpt2course.checking import wire
    from gpt2course.course import catalog
    from gpt2course.website.exercises.session import Clock, Session

    lacking = {}
    with tempfile.TemporaryDirectory() as scratch:
        session, clock = Session(Path(scratch)), Clock(lambda probe, seconds: None)
        for id, exercise in catalog.load().exercises.items():
            recording = tape.Tape(None)
            try:
                if exercise.file:
                    raise missing.NotInPage("cuda")
                verdict, _ = session.judge(exercise, exercise.solution, {}, recording, clock)
            except missing.NotInPage as lack:
                lacking[id] = str(lack)
                continue
            if verdict.status != "PASS":
                sys.exit(f"A solution fails with what the page has:\n{verdict.text()}")
            (folder / f"{id}.bin").write_bytes(zlib.compress(wire.encode(recording.entries), 1))
    (folder / LACKING).write_text(json.dumps(lacking), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
