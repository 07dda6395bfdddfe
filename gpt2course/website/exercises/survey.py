"""Finds the exercises that can run in the page, by checking each solution with what the page has.

    python -m gpt2course.website.exercises.survey FOLDER

FOLDER gets a tape for each, and lacking.json, which says what each of the others needs.
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

from gpt2course.website.exercises import missing, tape

LACKING = "lacking.json"
_NOT_IN_A_BROWSER = {
    "_thread.start_new_thread": "threading",
    "_thread.start_joinable_thread": "threading",
    "os.fork": "multiprocessing",
}


def _refuse(event: str, arguments: Any) -> None:
    if event in _NOT_IN_A_BROWSER:
        raise missing.NotInPage(_NOT_IN_A_BROWSER[event])


def main(folder: Path) -> None:
    import importlib

    missing.install(tape.CallableHandle("torch", importlib.import_module("torch")))
    sys.addaudithook(_refuse)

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
                import time; t=time.process_time()
                verdict, _ = session.judge(exercise, exercise.solution, {}, recording, clock)
            except missing.NotInPage as lack:
                lacking[id] = str(lack)
                if not exercise.file:
                    import traceback; print(id, lack, [f"{Path(f.filename).name}:{f.lineno}" for f in traceback.extract_tb(lack.__traceback__)[-4:]])
                continue
            except Exception:
                import traceback; print(id, traceback.format_exc()[-700:]); continue
            print(id, verdict.text()[:300] if verdict.status!="PASS" else "", round(time.process_time()-t,2), len(recording.entries), len(wire.encode(recording.entries)))
            (folder / f"{id}.bin").write_bytes(zlib.compress(wire.encode(recording.entries), 1))
    (folder / LACKING).write_text(json.dumps(lacking), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
