import importlib
import pkgutil
from pathlib import Path

import pytest

from gpt2course.answers import moved
from gpt2course.answers.assemble import assemble, cuda_headers
from gpt2course.answers.disk import write_library
from gpt2course.answers.extract import extract
from gpt2course.answers.moved import current_name, migrate
from gpt2course.answers.rules import ALWAYS_BANNED
from gpt2course.checking.definition import checks_of
from gpt2course.checking.runners import in_process
from gpt2course.course import catalog

COURSE = catalog.load()
_, *LINES = Path(__file__).with_name("released_names.txt").read_text().splitlines()
RELEASED = {line.split()[0]: line.split()[1:] for line in LINES}
HEADERS = RELEASED.pop("headers")


def exists(dotted):
    try:
        pkgutil.resolve_name(dotted)
    except (ImportError, AttributeError):
        return False
    return True


def test_all_that_released_notebooks_import_or_export_is_still_found():
    names = [f"{module}.{name}" for module, names in RELEASED.items() for name in names]
    assert [name for name in names if not exists(current_name(name))] == []


def test_every_released_header_is_still_found():
    cells = [migrate(f'%%cuda a.cu\n#include "{header}"') for header in HEADERS]
    assert {name for cell in cells for name in cell.split('"')[1::2]} <= cuda_headers(COURSE)


def test_each_row_leads_somewhere_and_no_module_stays_behind():
    rows = moved.table()["python"]
    assert [old for old in rows if not exists(current_name(old))] == []
    assert [old for old in rows if moved._module_of(old) == old] == []


def test_no_ban_names_what_has_moved_away():
    checks = [c for x in COURSE.lessons.values() if x.rows for c in checks_of(x.id).values()]
    bans = {*ALWAYS_BANNED, *(ban for check in checks for ban in check.banned)}
    assert [ban for ban in bans if ban.startswith("gpt2lib.") and not exists(ban)] == []


def test_a_cell_begun_on_a_released_stub_runs_without_the_import_that_it_had():
    cell = "def gpt2_forward(ops: ModuleType): ..."
    exec(migrate(cell), {})
    stored = f"from types import ModuleType\n{cell}"
    assert migrate(stored) == stored


def test_an_answer_may_import_from_what_is_now_its_own_module(tmp_path):
    stored = """
import gpt2lib.cpu.layernorm
from gpt2lib.cpu import mlp
from gpt2lib.cpu.mlp import GELU_CUBIC, GELU_SCALE as scale
from gpt2lib.cpu.attention_gradient import softmax_backward as later
TWICE = 2 * scale
def gelu_backward():
    return gpt2lib.cpu.layernorm.EPS, mlp.GELU_CUBIC == GELU_CUBIC, TWICE / scale, later.__name__
"""
    write_library(tmp_path / "gpt2lib", assemble(COURSE, {"A2.gelu_backward": migrate(stored)}))
    with in_process(tmp_path):
        found = importlib.import_module("gpt2lib.plain").gelu_backward()
    assert found == (1e-5, True, 2, "softmax_backward")


def test_an_answer_below_the_model_may_import_a_plain_operation(tmp_path):
    stored = "from gpt2lib.cpu.attention import softmax\ndef {}(): return softmax.__name__"
    answers = {id: migrate(stored.format(id[3:])) for id in ("A0.sample_logits", "A1.gpt2_forward")}
    write_library(tmp_path / "gpt2lib", assemble(COURSE, answers))
    with in_process(tmp_path):
        assert importlib.import_module("gpt2lib.gpt2").gpt2_forward() == "softmax"
        assert importlib.import_module("gpt2lib.data.sampling").sample_logits() == "softmax"


@pytest.fixture
def toy_table(monkeypatch):
    python = {
        "gpt2lib.old": "gpt2lib.config",
        "gpt2lib.old.stray": "gpt2lib.files.pack_header",
        "gpt2lib.older": "gpt2lib.old",
    }
    cuda = {"a.cuh": "b.cuh", "b.cuh": "c.cuh", "inlined.cuh": ""}
    monkeypatch.setattr(moved, "table", lambda: {"python": python, "cuda": cuda, "annotations": {}})


@pytest.mark.parametrize(
    "source",
    [
        "from gpt2lib.old import (\n    Config,  # é\n    stray,\n)\nfound = Config, stray",
        "from gpt2lib.older import Config as C, stray as s\nfound = C, s",
        "from gpt2lib import old, files\nfound = old.Config, old.stray",
        "import gpt2lib.old\nfound = gpt2lib.old.Config, gpt2lib.old.stray",
        "import math, gpt2lib.old as m\n'é'; found = m.Config, m.stray",
        "from gpt2lib.old import *\nfrom gpt2lib.old import stray\nfound = Config, stray",
        "def f():\n\tfrom gpt2lib.old import Config, stray\n\treturn Config, stray\nfound = f()",
        "if 1: from gpt2lib.old import Config, stray; found = Config, stray\r\n",
        "from pkgutil import resolve_name as r\nfound = r('gpt2lib.old.Config'), r('gpt2lib.old.stray')",  # noqa: E501
    ],
)
def test_every_form_of_import_follows_a_move(toy_table, source):
    namespace = {}
    exec(migrate(source), namespace)
    assert [x.__name__ for x in namespace["found"]] == ["Config", "pack_header"]
    assert migrate(migrate(source)) == migrate(source)


def test_what_has_not_moved_stays_as_it_was_typed(toy_table):
    source = "from gpt2lib.oldest  import (a,b)  # gpt2lib.old\nfrom .old import c\nold.stray\n"
    assert migrate(source) == source


def test_a_half_written_cell_has_its_imports_mended(toy_table):
    cell = "%time 1\ndef f(:\n    from gpt2lib.old import Config\n    x ="
    assert migrate(cell) == cell.replace("old", "config")


def test_an_include_follows_its_header_and_every_line_keeps_its_number(toy_table):
    cell = '%%cuda {}\n#include "a.cuh"\n#include "inlined.cuh"\nint a;\n'
    assert migrate(cell.format("k.cu")) == '%%cuda k.cu\n#include "c.cuh"\n\nint a;\n'
    assert migrate(cell.format("c.cuh")) == "%%cuda c.cuh\n\n\nint a;\n"


def test_a_submitted_answer_is_migrated_as_it_is_read(toy_table):
    cells = ["from gpt2lib import old", "def gelu_forward(out, x):\n    old.stray()"]
    id = "A1.gelu_forward"
    source = extract(COURSE.exercise(id), COURSE.lesson_of(id), cells).source
    assert "import gpt2lib.files" in source and "gpt2lib.files.pack_header()" in source
