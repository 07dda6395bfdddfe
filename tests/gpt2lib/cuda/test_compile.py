"""Every kernel compiles without a warning: to machine code for each generation, and by clang."""

import ctypes

import pytest

from gpt2lib.cuda import sources
from gpt2lib.cuda.launch import compile_warnings
from ptxsim.compiler import nvrtc

pytestmark = pytest.mark.slow

KERNELS = sorted(path.name for path in sources.KERNELS.glob("*.cu"))
# Their names clash with other kernels'.
APART = ["matvec.cu", "decode_attention.cu", "cache_heads.cu", "layernorm_backward_warps.cu"]
# Turing, Ampere twice, Ada, Hopper, and Blackwell twice.
GENERATIONS = (75, 80, 86, 89, 90, 100, 120)


def needs_tensor_cores(file):
    return "mma.cuh" in sources.needed(file)


def needs_hopper(file):
    return bool({"mbarrier.cuh", "fp8.cuh"} & {*sources.needed(file)})


def machine_code(source, options):
    """The size of the cubin, and the compiler's log."""
    library, program, size = nvrtc._library(), ctypes.c_void_p(), ctypes.c_size_t()
    flags = [flag.encode() for flag in (*options, *(f"-I{d}" for d in nvrtc._nvidia_headers()))]
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"all.cu", 0, None, None)
    library.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    library.nvrtcGetCUBINSize(program, ctypes.byref(size))
    log = nvrtc._text(program, "ProgramLog")
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return size.value, log


@pytest.mark.sample(1)
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC has no build for this system")
@pytest.mark.parametrize(
    ("generation", "bf16"),
    [(g, bf16) for g in GENERATIONS for bf16 in (0, 1) if g >= 80 or not bf16],
)
def test_the_kernels_compile_for_each_generation(generation, bf16):
    kernels = [file for file in KERNELS if bf16 or not needs_tensor_cores(file)]
    together = [file for file in kernels if file not in APART and not needs_hopper(file)]
    options = (*sources.nvrtc_options(), f"-arch=sm_{generation}", f"-DBF16={bf16}", "-ftz=true")
    for group in (together, *([file] for file in APART)):
        files = list(dict.fromkeys(name for file in group for name in sources.needed(file)))
        size, log = machine_code(sources.joined(files), options)
        assert log == "" and size > 0


HOPPER = [
    (file, {"FP8": fp8, "FLOAT_RESULT": floats, "BIAS_GRADIENT": floats, "EPILOGUE": epilogue})
    for fp8, file in enumerate(["matmul_hopper.cu", "matmul_fp8.cu"])
    for floats, epilogue in [(0, 0), (0, 1), (0, 2), (1, 0)]
] + [
    (f"hopper_flash_{name}.cu", {"GROUP": group, "FLOAT_RESULT": 0})
    for name in ("forward", "queries", "keys")
    for group in (1, 3)
]


@pytest.mark.sample(2)
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC has no build for this system")
@pytest.mark.parametrize(("file", "macros"), HOPPER)
def test_a_hopper_kernel_neither_spills_nor_waits_after_each_wgmma(file, macros):
    macros = {"BF16": 1, "A_TRANSPOSED": 0, "B_TRANSPOSED": 1} | macros
    options = [*sources.nvrtc_options(), "-arch=sm_90a", "-ftz=true", "--ptxas-options=-v"]
    options += [f"-D{name}={value}" for name, value in macros.items()]
    size, log = machine_code(sources.joined(sources.needed(file)), options)
    assert size > 0 and "serialized" not in log
    assert " 0 bytes spill stores" in log


@pytest.mark.sample(3)
@pytest.mark.parametrize("file", KERNELS)
def test_clang_compiles_a_kernel_too(file, monkeypatch):
    monkeypatch.setenv("PTXSIM_COMPILER", "clang")
    for bf16 in (1,) if needs_tensor_cores(file) or needs_hopper(file) else (0, 1):
        assert compile_warnings(file, BF16=bf16) == []
