"""Canvas's "Download Submissions", sorted into submitted/STUDENT/CHAPTER/."""

import itertools
import re
import unicodedata
from pathlib import Path
from typing import Any

from gpt2course.errors import CourseError
from gpt2course.grading.attention import Submission
from gpt2course.grading.handed_in import File, on_disk
from gpt2lib.files import atomic_folder

# The student's name, perhaps LATE, their id, and then the upload's id and name.
_NAME = re.compile(
    r"(?P<name>\w*?)_?(?P<late>(?<=_)(?i:late)_)?(?<![^_])(?P<user>\d+)_"
    r"(?P<upload>\d+_(?P<file>.+)|text\.html|link\.html)"
)
_UPLOADS = ".canvas-uploads"  # lists what the folder was made from

Uploads = list[tuple[re.Match[str], File]]


def _by_user(download: Path) -> tuple[dict[str, Uploads], list[str]]:
    """Each Canvas user's files, and the names that are not Canvas's."""
    if not download.exists():
        raise CourseError(f"{download} does not exist")
    # Safari unpacks what it downloads.
    files = on_disk(download) if download.is_dir() else File(download.parent, download).contents()
    users: dict[str, Uploads] = {}
    strangers = []
    for file in files:
        name = unicodedata.normalize("NFC", file.relative.name)
        parts = _NAME.fullmatch(name)
        if parts and not name.startswith(("anon_", "LATE_anon_")):
            users.setdefault(parts["user"], []).append((parts, file))
        else:
            strangers.append(name)
    if not users:
        raise CourseError(
            f"no file in {download} has a name like doejane_12345_678901_01_embeddings.ipynb. "
            "Canvas leaves the students out of the names while grading is anonymous"
        )
    return users, strangers


def _unpack(uploads: Uploads, folder: Path) -> str:
    """Returns what was done. A folder that is replaced is kept, under another name."""
    listing = "".join(sorted(f"{parts['upload']}\n" for parts, _ in uploads)).encode()
    if (folder / _UPLOADS).is_file() and (folder / _UPLOADS).read_bytes() == listing:
        return "unchanged"
    with atomic_folder(folder) as draft:
        for parts, file in uploads:
            name = parts["file"] or parts["upload"]
            # A student must not be able to supply the time at which they handed in.
            if name.startswith(".") or name.lower() == "timestamp.txt" or (draft / name).exists():
                name = parts["upload"]
            try:
                (draft / name).write_bytes(file.read_bytes())
            except CourseError:
                folder.mkdir(exist_ok=True)  # so that the export does not say "not submitted"
                raise
        (draft / _UPLOADS).write_bytes(listing)
        outcome = "new"
        if folder.exists():
            names = (folder.parent / "backups" / f"{folder.name}-{n}" for n in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            backup.parent.mkdir(exist_ok=True)
            folder.rename(backup)
            outcome = f"replaced; the earlier files are in {backup}"
    return outcome


def collect(book: Any, course: Any, chapter: str, download: Path) -> tuple[list[str], list[str]]:
    """A line on each student, and one on each file that was left behind."""
    users, strangers = _by_user(download)
    left = [f"{name} is not named as Canvas names an upload" for name in strangers]
    enrolled = {student.lms_user_id: student.id for student in book.students}
    lines = []
    for user, uploads in users.items():
        first = uploads[0][0]
        notes = ["Canvas marks it late"] if first["late"] else []
        if (student := enrolled.get(user)) is None:
            student = "-".join(filter(None, [first["name"], user]))
            book.update_or_create_student(student, lms_user_id=user)
            notes.append("not on the roster, so added to the gradebook")
        try:
            outcome = _unpack(uploads, Submission(course, student, chapter).submitted)
        except (CourseError, OSError) as error:
            left.append(f"{student}: {error}")
        else:
            lines.append(f"{student}: {'; '.join([outcome, *notes])}")
    return lines, left
