"""Runs CUDA kernels on the CPU, finds their bugs, and counts what they cost.

report = ptxsim.Kernel(source, "add")((blocks,), (threads,), (out, a, b, np.int32(n)))
"""

from ptxsim.compiler.diagnostics import CompileError
from ptxsim.counters import Counts
from ptxsim.errors import BadLaunch, TooBig, Unsupported
from ptxsim.findings import Finding
from ptxsim.kernel import Kernel
from ptxsim.report import Report
from ptxsim.tensor_map import TensorMap

__all__ = [
    "BadLaunch",
    "CompileError",
    "Counts",
    "Finding",
    "Kernel",
    "Report",
    "TensorMap",
    "TooBig",
    "Unsupported",
]
