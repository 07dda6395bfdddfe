"""`reset`, `update` and checkpoints, while a student types in JupyterLab and never saves."""

import pytest
from playwright.sync_api import expect

from gpt2course.course import catalog
from gpt2course.course.notebook_files import fingerprint, notebook_bytes, read_notebook
from gpt2course.workspace.commands import reset, update

pytestmark = pytest.mark.slow

ANSWER = catalog.load().exercise("A0.xorshift_star")
NOTEBOOK = "A0/04_sampling.ipynb"
CELLS = "jupyterapp.shell.currentWidget.model.sharedModel.cells.map(cell => cell.source)"


def test_nothing_typed_is_lost_and_a_check_sees_the_cell_as_it_is(page, lab, tmp_path):
    work = tmp_path / "work"
    expect.set_options(timeout=40_000)
    page.set_default_timeout(60_000)

    def command(name):
        page.evaluate("name => void jupyterapp.commands.execute(name)", name)

    def shows(text):
        page.wait_for_function(f"text => {CELLS}.some(cell => cell.includes(text))", arg=text)

    def type_in(cell, text, where="ControlOrMeta+End"):
        page.locator(".jp-CodeCell .cm-content", has_text=cell).first.click()
        page.keyboard.press(where)
        page.keyboard.insert_text(text)

    def run(cell):
        page.locator(".jp-CodeCell .cm-content", has_text=cell).first.click()
        page.keyboard.press("ControlOrMeta+Enter")

    def verdict(text):
        run(f'check("{ANSWER.id}")')
        expect(page.locator(".verdict")).to_contain_text(text)

    def saved(text):
        for _ in range(600):
            if text in (work / NOTEBOOK).read_text():
                return
            page.wait_for_timeout(100)
        pytest.fail(f"{text!r} was never saved")

    page.set_viewport_size({"width": 1200, "height": 5000})  # Lab draws only the cells in view
    page.goto(f"{lab['url']}lab/tree/{NOTEBOOK}?token={lab['token']}")
    expect(page.get_by_text("| Idle")).to_be_visible()
    run("setup(")
    type_in("def xorshift_star", ANSWER.solution, where="ControlOrMeta+a")
    run("def xorshift_star")
    verdict("PASS")
    type_in("def xorshift_star", "  # not run")
    verdict("has changed since it ran")
    saved("# not run")

    # With the server out of reach, what is typed stays unsaved while the commands run.
    held, holding = [], True
    page.route("**/api/contents/**", lambda r: held.append(r) if holding else r.continue_())
    while not any(NOTEBOOK in request.request.url for request in held):
        page.wait_for_timeout(100)
    type_in("figures.loop()", "  # typed before reset")
    reset(work, ANSWER.id)
    holding = False
    for request in held:
        request.continue_()
    shows("TODO (A0)")
    expect(page.locator(".verdict")).to_have_count(0)
    page.keyboard.type(", and after")
    saved("# typed before reset, and after")
    assert ANSWER.stub in page.evaluate(CELLS)
    verdict("not written yet")

    saved("not written yet")
    older = read_notebook(work / NOTEBOOK)
    older["cells"][0] |= {"id": "older", "source": "# An older title"}
    older["metadata"]["gpt2course"]["released"].append(fingerprint("# An older title"))
    (work / NOTEBOOK).write_bytes(notebook_bytes(older))
    shows("An older title")
    update(work)
    type_in("def xorshift_star", "  # typed during update")
    command("docmanager:save")
    shows("# Sampling")
    saved("# typed during update")
    assert page.evaluate(CELLS) == [c["source"] for c in read_notebook(work / NOTEBOOK)["cells"]]
    assert page.locator(".jp-Dialog").count() == 0

    type_in("def xorshift_star", "  # after the checkpoint")
    saved("# after the checkpoint")
    command("docmanager:restore-checkpoint")
    page.get_by_role("button", name="Revert").click()
    page.wait_for_function(f"!{CELLS}.join().includes('after the checkpoint')")
    page.locator(".jp-CodeCell .cm-content", has_text="# typed during update").wait_for()
    assert list(work.glob("A0/.ipynb_checkpoints/04_sampling*.gz"))
