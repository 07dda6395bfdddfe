"""The front page's results, taken from the recordings and from the other pages at build time."""

import json
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from gpt2course.course import recordings
from gpt2course.templates import render

# The recording's cases, and whether each is the course's.
_STEPS = {
    "vendor": ("Your kernels, with cuBLASLt and cuDNN", True),
    "compile": ("PyTorch with torch.compile", False),
    "own": ("Your kernels alone", True),
    "eager": ("PyTorch", False),
}


def step_times(record: dict[str, Any]) -> str:
    """A bar for each case, fastest first, in HTML so that it follows the theme and the width."""
    steps = [(*_STEPS[case], record["results"][case]["ms"]) for case in _STEPS]
    return render(__file__, steps=sorted(steps, key=lambda step: step[2]), record=record)


class StepTimes(SphinxDirective):
    """```{step-times}: the recorded training step, beside PyTorch's."""

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        record = json.loads((recordings.FOLDER / "gpu_step.json").read_bytes())
        return [nodes.raw("", step_times(record), format="html")]


class PageOutput(SphinxDirective):
    """```{page-output} A1/05_generation: what the cell that holds this block's text printed."""

    required_arguments = 1
    has_content = True

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        page, code = f"book/{self.arguments[0]}", "\n".join(self.content).strip()
        return [nodes.container(classes=["page-output"], of_page=page, of_code=code)]


def _printed(page: nodes.document, code: str) -> str:
    for cell in page.findall(nodes.container):
        if cell.get("nb_element") == "cell_code" and code in cell[0].astext():
            blocks = cell.findall(nodes.literal_block)
            return "".join(b.astext() for b in blocks if "stream" in b["classes"]).strip()
    return ""


def fill_outputs(app: Sphinx, doctree: nodes.document, name: str) -> None:
    """Only now, when every page has been read."""
    for place in [node for node in doctree.findall(nodes.container) if "of_page" in node]:
        page, code = place["of_page"], place["of_code"]
        if text := page in app.env.found_docs and _printed(app.env.get_doctree(page), code):
            place += nodes.literal_block(text, text, language="none")
        else:
            message = "no cell of %s holds %r and prints something"
            logging.getLogger(__name__).warning(message, page, code, location=name)


def connect(app: Sphinx) -> None:
    app.add_directive("step-times", StepTimes)
    app.add_directive("page-output", PageOutput)
    app.connect("doctree-resolved", fill_outputs)
