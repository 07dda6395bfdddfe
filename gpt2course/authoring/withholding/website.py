"""The site. Sphinx is given only redacted pages, so no index or cache of its can hold a secret."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import yaml

from gpt2course.authoring.withholding.outputs import Censor, executed
from gpt2course.authoring.withholding.pages import Withholding
from gpt2course.authoring.withholding.tools import run_tool
from gpt2course.templates import render

_PAGE_LINK = re.compile(r"(?<=\]\()(?!https?:)([^)#\s]+)\.md(?=[)#])")
_NOTEBOOKS = "gpt2course/_notebooks/assignments"
_WITH_NOTICE = ("index.md", "student.md")


def _configuration(root: Path) -> dict[str, Any]:
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    config["execute"]["execute_notebooks"] = "off"
    # Whatever would lead a reader to the repository, which has every solution.
    config.pop("repository", None)
    config.pop("launch_buttons", None)
    settings = config["sphinx"]["config"]
    for options in (config["html"], settings["html_theme_options"]):
        for name in list(options):
            if re.fullmatch(r"repository_\w+|launch_buttons|use_\w+_button", name):
                del options[name]
    settings["html_theme_options"]["use_download_button"] = False
    settings["html_copy_source"] = False
    return dict(config)


def _notice(plan: Withholding, wheel: str) -> str:
    kept = f"The solutions of {', '.join(plan.chapters)} are withheld, and nothing stands in for "
    kept += 'them: work that depends on one says "TODO: needs" until your own answer passes.'
    name = Path(wheel).name
    return (
        f":::{{admonition}} This is your class's edition\n{kept if plan.chapters else ''}\n"
        f"In place of a clone and `make lab`, download [the class's package]({wheel}) and run:\n\n"
        f"```sh\npip install {name}\ngpt2course data\ngpt2course lab --workspace course\n```\n\n"
        "When a newer one is out, install that, and run `gpt2course update --workspace course`.\n"
        ":::\n"
    )


def _notebook(plan: Withholding, page: Path, text: str, censor: Censor, seconds: int) -> Any:
    notebook = jupytext.reads(text, fmt="myst")
    ran = iter(executed(plan.root, page, seconds))
    notebook.metadata["language_info"] = {"name": "python", "pygments_lexer": "ipython3"}
    cells = []
    for cell in notebook.cells:
        cells.append(cell)
        if cell.cell_type != "code":
            continue
        original = next(ran)
        cell.outputs, cell.execution_count = original["outputs"], original["execution_count"]
        for output in cell.outputs:
            censor.clear(output)
        if id := plan.spoiled_by(cell, "code"):
            cells[-1] = _left_out("A cell", id)
        elif id := plan.spoiled_by(cell, "output"):
            cell.outputs = []
            cells.append(_left_out("Its output", id))
    notebook.cells = cells
    return notebook


def _left_out(what: str, id: str) -> Any:
    return nbformat.v4.new_markdown_cell(str(render(__file__, what=what, id=id)))


def make_site(plan: Withholding, wheel: Path, scratch: Path, destination: Path) -> None:
    """Build the site in `scratch`, and move its pages alone to `destination`."""
    config = _configuration(plan.root)
    shutil.copytree(plan.root / "book", scratch / "book", ignore=shutil.ignore_patterns("*.md"))
    shutil.copy(plan.root / "_toc.yml", scratch)
    shutil.copy(wheel, scratch)
    with zipfile.ZipFile(wheel) as package:  # its notebooks are the ones that the pages link to
        package.extractall(scratch / ".package")
    config["sphinx"]["config"]["course_package"] = str(scratch / ".package")
    config["sphinx"]["config"]["course_notebooks"] = str(scratch / ".package" / _NOTEBOOKS)
    (scratch / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")

    texts = {page: plan.redacted(page) for page in plan.pages}
    with_code = {page for page, text in texts.items() if text.startswith("---\njupytext:")}
    censor = Censor(plan.exercises.values(), public="\n".join(texts.values()))
    for page, text in texts.items():
        staged = scratch / page.relative_to(plan.root)
        for target in set(_PAGE_LINK.findall(text)):
            if Path(os.path.normpath(page.parent / f"{target}.md")) in with_code:
                text = text.replace(f"]({target}.md", f"]({target}.ipynb")
        if page.name in _WITH_NOTICE:
            title, _, rest = text.partition("\n")
            link = os.path.relpath(scratch / wheel.name, staged.parent)
            text = f"{title}\n\n{_notice(plan, link)}{rest}"
        if page in with_code:
            notebook = _notebook(plan, page, text, censor, config["execute"]["timeout"])
            nbformat.write(notebook, staged.with_suffix(".ipynb"))
        else:
            staged.write_text(text, encoding="utf-8")

    main = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", main, "build", ".", "-W", "--keep-going", "-q"]
    run_tool("jupyter-book", command, scratch)
    shutil.move(scratch / "_build" / "html", destination)
