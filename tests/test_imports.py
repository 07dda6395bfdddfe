import subprocess
import sys

import pytest

IMPORT_ALL = """
import importlib, pkgutil, sys, {package}
for module in pkgutil.walk_packages({package}.__path__, "{package}."):
    if not module.name.endswith((".cublaslt", ".cudnn_attention", ".nccl")):  # they need a GPU
        importlib.import_module(module.name)
print(*sys.modules)
"""


@pytest.mark.parametrize("package", ["gpt2lib", "ptxsim"])
def test_a_library_needs_neither_the_course_nor_its_oracle(package):
    code = IMPORT_ALL.format(package=package)
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert package in loaded
    assert not loaded & {"gpt2course", "torch", "IPython", "nbformat", "matplotlib"}
    assert package == "ptxsim" or "ptxsim" not in loaded
