"""The library stays small enough to read."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gpt2lib
from gpt2course.answers.assemble import assemble
from gpt2course.course import catalog
from gpt2lib.gpt2 import DECAYED, OUTSIDE_THE_BLOCKS

ROOT = Path(gpt2lib.__file__).parent
FILES = {path.relative_to(ROOT).as_posix(): path for path in ROOT.rglob("*.py")}


ELECTIVES = {"muon.py", "tuning.py", "lora.py", "conversations.py", "tune.py", "chat.py"}
ELECTIVES |= {"data/curation.py", "evaluation.py", "scaling.py"}
ELECTIVES |= {"modern.py", "llama.py", "cpu/fast_modern.py", "huggingface_llama.py", "decoding.py"}
ELECTIVES |= {"cuda/llama.py", "cuda/heads.py", "cuda/muon.py"}
ELECTIVES |= {"cuda/hopper.py", "cuda/hopper_flash.py", "cuda/hopper_ops.py"}
ELECTIVES |= {"cuda/fp8.py", "cuda/generation.py"}


def test_it_has_at_most_65_files_beside_the_electives():
    assert FILES.keys() >= ELECTIVES
    assert len(FILES.keys() - ELECTIVES) <= 65


@pytest.mark.parametrize("ops", ["plain", "fast"])
def test_a_step_on_the_cpu_is_followed_in_at_most_12_files(toy, ops):
    entered, steps = set(), []

    def follow(frame, event, _):
        if frame.f_code.co_name == "take_step" and event in ("call", "return"):
            steps.append(event)
        if len(steps) == 3:  # within the second step: the first also opens a shard
            entered.add(frame.f_code.co_filename)

    sys.setprofile(follow)
    try:
        toy.train(f"-x 2 -r 2 --ops {ops}")
    finally:
        sys.setprofile(None)
    followed = {name for name, path in FILES.items() if str(path) in entered}
    followed |= {"cpu/kernels.py"} if ops == "fast" else set()  # compiled, so it has no frames
    assert {"gpt2.py", "data/loader.py", "cpu/fast.py" if ops == "fast" else "plain.py"} <= followed
    assert len(followed) <= 12, " ".join(sorted(followed))


def test_only_the_fast_operations_import_numba():
    light = ["gpt2lib.cpu", "gpt2lib.plain", "gpt2lib.data", "gpt2lib.debugstate"]
    code = f"""import sys, {", ".join(light)}
print(*{{"numba", "scipy", "torch", "tokenizers", "safetensors", "ptxsim"}} & sys.modules.keys())
print(gpt2lib.data.MT19937(42).normal(16)[0])"""
    heavy, drawn = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert heavy == ""
    assert float(drawn) == pytest.approx(1.9269, abs=1e-4)  # PyTorch's first, from seed 42


def test_no_module_makes_up_its_attributes():
    tops = {name: ast.parse(path.read_bytes()).body for name, path in FILES.items()}
    assert [n for n in tops if "__getattr__" in [getattr(s, "name", "") for s in tops[n]]] == []


def test_the_trainer_the_ranks_and_the_files_name_no_tensor():
    names = [*DECAYED, *OUTSIDE_THE_BLOCKS, "DECAYED", "OUTSIDE_THE_BLOCKS"]
    pattern = rf"\b({'|'.join(names)})\b"
    generic = ("train", "distributed/", "export", "modelfile", "cpu/model")
    texts = {n: ast.unparse(ast.parse(path.read_bytes())) for n, path in FILES.items()}
    assert [n for n in texts if n.startswith(generic) and re.search(pattern, texts[n])] == []


def test_the_readme_maps_every_file_and_a_student_gets_it():
    readme = assemble(catalog.load(), {})["README.md"].decode()
    named, folder = set(), ""
    for found in re.finditer(r"^## (?:`(\w+/)`)?|`(\w+\.py)`", readme, re.MULTILINE):
        folder = folder if found[2] else found[1] or ""
        named |= {folder + found[2]} if found[2] else set()
    assert named == {name for name in FILES if not name.endswith("__init__.py")}
