"""The course as a download on its own site, so that a reader needs no other address."""

import io
import os
import zipfile
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.osutil import relative_uri

from gpt2course import layout
from gpt2course.course.manifest import MANIFEST, last_built
from gpt2course.course.repository import configured
from gpt2course.templates import render
from gpt2lib.files import write_file

NAME = "rebuilding-llmc"
# By name, since an instructor's clone also holds a class's submissions and grades.
_FOLDERS = ("benchmarks", "book", "docs", "gpt2course", "gpt2lib", "ptxsim")
FILES = (
    *("CHANGELOG.md", "LICENSE", "Makefile", "README.md", "_config.yml", "_toc.yml", MANIFEST),
    *("constraints.txt", "environment.yml", "grade", "install.py", "pyproject.toml"),
)


def archive(root: Path) -> bytes:
    names = {*FILES, *last_built(root)}
    for path in (path.relative_to(root) for name in _FOLDERS for path in (root / name).rglob("*")):
        if (root / path).is_file() and not any(
            p.startswith((".", "__pycache__")) for p in path.parts
        ):
            names.add(path.as_posix())
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for name in sorted(names):
            zipped.write(root / name, f"{NAME}/{name}")
    return content.getvalue()


class CourseDownload(SphinxDirective):
    """```{course-download}: a link and commands. A class's edition has its package instead."""

    def run(self) -> list[nodes.Node]:
        if Path(self.config.course_package) != layout.ROOT:
            return [
                nodes.paragraph(text="Your class has its own package: see the top of this page.")
            ]
        self.env.note_reread()
        write_file(Path(self.env.app.outdir, f"{NAME}.zip"), archive(layout.ROOT))
        repository = configured(Path(self.env.srcdir))
        address = repository.url if repository else os.environ.get("GPT2COURSE_ADDRESS")
        link = relative_uri(self.env.docname, f"{NAME}.zip")
        commands = f"unzip {NAME}.zip\ncd {NAME}\nmake lab"
        return [
            nodes.raw("", render(__file__, link=link, address=address, name=NAME), format="html"),
            nodes.literal_block(commands, commands, language="none"),
        ]


def connect(app: Sphinx) -> None:
    app.add_directive("course-download", CourseDownload)
