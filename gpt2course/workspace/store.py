"""A workspace's passed answers, and the library that is assembled from them."""

import json
import os
import re
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from gpt2course.course import catalog, cuda_cells
from gpt2course import layout
from gpt2course.course.statements import parse
from gpt2course.course.manifest import digest
from gpt2course.errors import CourseError
from gpt2course.answers.assemble import assemble
from gpt2course.answers.disk import write_library
from gpt2lib.files import write_file

FORMAT = 1
STATE_FOLDER = ".gpt2course"


def is_course_folder(folder: Path) -> bool:
    """Whether a gpt2lib/ written here would land on or in a copy of the course's own code."""
    folder = folder.resolve()
    packages = (layout.PACKAGE, layout.REFERENCE, layout.SOURCE, layout.ROOT / "book")
    return (folder / "gpt2course" / "layout.py").exists() or any(
        folder.is_relative_to(package) for package in packages
    )


def workspace_around(folder: Path) -> Path:
    """The workspace that a notebook in this folder belongs to, or would start."""
    folder = folder.resolve()
    if (folder / STATE_FOLDER).is_dir():
        return folder
    parent = folder.parent
    folders = catalog.load().folders
    is_copy = folder.name in folders and (
        catalog.is_chapter(folder.name) or (parent / folders[0]).is_dir()  # "labs" may be anyone's
    )
    in_chapter = is_copy or (parent / STATE_FOLDER).is_dir()
    usable = os.access(parent, os.W_OK) and not is_course_folder(parent)
    return parent if in_chapter and usable else folder


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        if is_course_folder(self.root):
            raise CourseError(
                f"{self.root} belongs to the course itself, whose gpt2lib is the reference. "
                "Work in a folder of your own: `gpt2course start DIR` makes one"
            )
        self.library = self.root / "gpt2lib"
        self._state = self.root / STATE_FOLDER
        self._answers = self._state / "answers"
        self._manifest = self._state / "workspace.json"

    def answer_path(self, exercise_id: str) -> Path:
        exercise = catalog.load().exercises.get(exercise_id)
        return self._answers / f"{exercise_id}.{'cu' if exercise and exercise.file else 'py'}"

    def answers(self) -> dict[str, str]:
        """The source of each answer that has passed, by exercise id."""
        answers = {}
        for path in sorted(self._answers.glob("*")):
            if path != self.answer_path(path.stem):
                continue
            try:
                answers[path.stem] = path.read_text(encoding="utf-8-sig")
                if path.suffix == ".py":
                    parse(answers[path.stem])
                elif not cuda_cells.is_cuda(answers[path.stem]):
                    raise ValueError("it does not start with %%cuda")
            except (SyntaxError, ValueError) as error:
                raise CourseError(
                    f"{path}: this saved answer is damaged ({error}). "
                    "Move it away, then run its check again"
                ) from None
        return answers

    def install(self, exercise_id: str, source: str) -> list[str]:
        """Keep a passed answer, and put it in the library. Returns lines for the student."""
        write_file(self.answer_path(exercise_id), source.encode())
        return self.assemble()

    def assemble(self) -> list[str]:
        """Bring gpt2lib/ up to date with the answers and the course. Returns lines to show."""
        self._state.mkdir(parents=True, exist_ok=True)
        with FileLock(self._state / "lock"):
            written = self._written()
            files = assemble(catalog.load(), self.answers())
            digests = {name: digest(data) for name, data in files.items()}
            # A file that the student edited stays as it is until there is news for it.
            due = [
                name
                for name in sorted(digests.keys() | written.keys())
                if digests.get(name) != written.get(name) or not (self.library / name).exists()
            ]
            on_disk = {
                n: (self.library / n).read_bytes() for n in due if (self.library / n).exists()
            }
            edited = {
                f"gpt2lib/{name}": data
                for name, data in on_disk.items()
                if digest(data) not in (written.get(name), digests.get(name))
            }
            backup = self.back_up(edited) if edited else None
            write_library(self.library, {name: files[name] for name in due if name in files})
            for name in set(due) - files.keys():
                (self.library / name).unlink(missing_ok=True)
            manifest = {"format": FORMAT, "library": digests}
            write_file(self._manifest, json.dumps(manifest, indent=1).encode())
        return [f"You had edited {name}; your version is now in {backup}." for name in edited]

    def _written(self) -> dict[str, str]:
        """The digest of each library file as it was last assembled."""
        try:
            manifest = json.loads(self._manifest.read_bytes())
            version, library = int(manifest["format"]), dict(manifest["library"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}  # then every file that differs counts as edited, and is backed up
        if version > FORMAT:
            raise CourseError(
                f"{self.root} was made by a newer release of the course; upgrade gpt2course"
            )
        return library

    def back_up(self, files: Mapping[str, bytes]) -> Path:
        """Save these files in a new archive. Zipped, so that a search for TODO skips them."""
        folder = self.root / "backups"
        folder.mkdir(exist_ok=True)
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        earlier = len(list(folder.glob(f"{stamp}*.zip")))
        path = folder / (f"{stamp}_{earlier + 1}.zip" if earlier else f"{stamp}.zip")
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return path
