import pytest
from measured_code import MeasuredCode

FILES = {
    "benchmarks/race.py": """
def measure():
    from gpt2lib import Model
    return Model().step()
""",
    "gpt2lib/__init__.py": "from gpt2lib.model import Model",
    "gpt2lib/model.py": """
from gpt2lib import launchers

class Model:
    def step(self) -> None:
        "Take a step."
        if not self:
            raise ValueError("no model")
        launchers.double(1)  # once

    def save(self):
        return "model.bin"
""",
    "gpt2lib/launchers.py": """
THREADS, UNUSED = 256, 0
SPARE = 7

def double(x):
    launch("double", THREADS)
""",
    "gpt2lib/cuda/kernels/double.cu": '#include "real.cuh"\nreal twice(real x) { return 2 * x; }',
    "gpt2lib/cuda/kernels/real.cuh": "// A number.\nusing real = float;",
    "gpt2lib/cuda/kernels/other.cu": "int other = 3;",
}


def digest(root, files, *more):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return MeasuredCode(["race.measure", *more], root).digest


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("double(1)", "double(2)", True),
        ("256", "128", True),
        ("2 * x", "3 * x", True),
        ("= float", "= double", True),
        ("if not self", "if self", True),
        ("Model().step()", "Model().step(), 1", True),
        ("Take a step.", "One step.", False),
        ("# once", "", False),
        ("-> None", "", False),
        ("no model", "there is no model", False),
        ('("double", THREADS)', "(\n'double',\nTHREADS,\n)", False),
        ("// A number.", "/* a\nnumber */", False),
        ("model.bin", "weights.bin", False),
        ("SPARE = 7", "SPARE = 8", False),
        ("other = 3", "other = 4", False),
    ],
)
def test_only_a_change_to_code_that_runs_changes_the_digest(tmp_path, old, new, matters):
    edited = {name: text.replace(old, new) for name, text in FILES.items()}
    assert edited != FILES
    assert (digest(tmp_path, FILES) != digest(tmp_path, edited)) == matters


def test_moving_a_definition_does_not(tmp_path):
    moved = {name.replace("model.py", "gpt2.py"): text for name, text in FILES.items()}
    moved["gpt2lib/__init__.py"] = "from gpt2lib.gpt2 import Model"
    assert digest(tmp_path / "before", FILES) == digest(tmp_path / "after", moved)


def test_what_is_said_not_to_run_is_left_out(tmp_path):
    edited = {name: text.replace("256", "128") for name, text in FILES.items()}
    unrun = "not gpt2lib.launchers"
    assert digest(tmp_path, FILES, unrun) == digest(tmp_path, edited, unrun)


def test_an_entry_point_that_is_gone_is_an_error():
    with pytest.raises(LookupError, match="has it moved"):
        MeasuredCode(["gpu_step.no_such_function"])
