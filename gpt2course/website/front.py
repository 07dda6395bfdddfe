"""The front page's results, taken from the recordings and from the other pages at build time."""

import json
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from gpt2course.course import recordings
from gpt2course.templates import render
from gpt2course.website.elements import element, is_cell

# The recording's cases, and whether each is the course's.
_STEPS = {
    "hopper-own-fp8": ("Your kernels alone, after A7, in fp8", True),
    "hopper-own": ("Your kernels alone, after A7", True),
    "compile": ("PyTorch with torch.compile", False),
    "own": ("Your kernels alone, after A3", True),
    "eager": ("PyTorch", False),
}


def step_times(record: dict[str, Any]) -> str:
    """A bar for each case, fastest first, in HTML so that it follows the theme and the width."""
    ms = {case: result["ms"] for case, result in record["results"].items()}
    ms["compile"] = min(ms[case] for case in ms if case.startswith("compile"))  # at its best
    steps = [(*_STEPS[case], ms[case]) for case in _STEPS]
    return render(__file__, steps=sorted(steps, key=lambda step: step[2]), record=record)


class StepTimes(SphinxDirective):
    """```{step-times}: the recorded training step, beside PyTorch's."""

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        record = json.loads((recordings.FOLDER / "gpu_step.json").read_bytes())
        return [nodes.raw("", step_times(record), format="html")]


class PageOutput(SphinxDirective):
    """```{page-output} A1/05_generation: what the cell that holds this block's text shows."""

    required_arguments = 1
    has_content = True

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        page, code = f"book/{self.arguments[0]}", "\n".join(self.content).strip()
        return [nodes.container(classes=["page-output"], of_page=page, of_code=code)]


def _shown(page: nodes.document, code: str) -> list[nodes.Node]:
    cell: Any
    for cell in page.findall(is_cell):
        if any(code in block.astext() for block in cell.findall(nodes.literal_block)):
            figures = [node for node in cell.findall(element) if node["tag"] == "figure"]
            blocks = cell.findall(nodes.literal_block)
            text = "".join(b.astext() for b in blocks if "stream" in b["classes"]).strip()
            printed = [nodes.literal_block(text, text, language="none")] if text else []
            return [*printed, *(figure[0].deepcopy() for figure in figures)]
    return []


def fill_outputs(app: Sphinx, doctree: nodes.document, name: str) -> None:
    """Only now, when every page has been read."""
    for place in [node for node in doctree.findall(nodes.container) if "of_page" in node]:
        page, code = place["of_page"], place["of_code"]
        if shown := page in app.env.found_docs and _shown(app.env.get_doctree(page), code):
            place += shown
        else:
            message = "no cell of %s holds %r and prints or draws something"
            logging.getLogger(__name__).warning(message, page, code, location=name)


def connect(app: Sphinx) -> None:
    app.add_directive("step-times", StepTimes)
    app.add_directive("page-output", PageOutput)
    app.connect("doctree-resolved", fill_outputs)
