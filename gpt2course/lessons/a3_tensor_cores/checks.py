"""Checks for A3/04_tensor_cores."""

import itertools
from typing import Any

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Mistakes, Trial
from gpt2course.lessons.a3_tensor_cores import probes
from gpt2course.lessons.common import kernel_checks as kernels

# One block multiplies one slice, onto sums that start as `out`. a and b are (128, 128).
# Unwritten memory follows each tile, so that a row and a column exchanged are a finding.
_ONE_SLICE = """#include "multiply_tiles.cuh"
extern "C" __global__ void one_slice(float* out, int* depth, const bf16* a, const bf16* b) {
    extern __shared__ TileA tiles[];
    TileB& b_tile = *reinterpret_cast<TileB*>(tiles + 2);
    start_copy(tiles[0], a, 128, 128, 128, 0, 0);
    start_copy(b_tile, b, 128, 128, 128, 0, 0);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    int top = threadIdx.x / 64 * 64, left = threadIdx.x / 32 % 2 * 64;
    struct alignas(16) Held { Sums sums[4][4]; };
    Held mine = reinterpret_cast<Held*>(out)[threadIdx.x];
    multiply_tiles(mine.sums, tiles[0], b_tile, top, left);
    reinterpret_cast<Held*>(out)[threadIdx.x] = mine;
    if (threadIdx.x == 0) *depth = DEPTH;
}
"""
_OFF_THE_TILE = (
    "A fragment reaches past the edge of its tile. `a` is BLOCK × DEPTH and `b` is DEPTH × BLOCK; "
    "both loaders take a row and then a column, and a step along DEPTH uses up 16."
)
_CAUSES = {
    "out-of-bounds": _OFF_THE_TILE,
    "uninitialized": _OFF_THE_TILE,
    "misaligned": "A fragment's corner is at a multiple of 16: count in fragments, not in numbers.",
    "divergent-barrier": "All 32 lanes must reach each load and each `mma` together.",
}
_LAYOUTS = list(itertools.product((False, True), repeat=2))


def _by_thread(outputs: np.ndarray) -> np.ndarray:
    """A block's (128, 128) outputs as [thread, i, j, value], the way that registers hold them."""
    thread, i, j, value = np.indices((128, 4, 4, 8))
    row = thread // 64 * 64 + 16 * i + thread % 32 // 4 + 8 * (value // 2 % 2)
    column = thread // 32 % 2 * 64 + 16 * j + thread % 4 * 2 + value % 2 + 8 * (value // 4)
    return outputs[row, column]


def _flipped(matrix: np.ndarray) -> np.ndarray:
    """Each 8 x 8 quarter transposed where it lies, which is what the wrong loader gives."""
    rows, columns = matrix.shape
    return matrix.reshape(rows // 8, 8, columns // 8, 8).swapaxes(1, 3).reshape(rows, columns)


def _slice_mistakes(before: np.ndarray, a: np.ndarray, b: np.ndarray) -> Mistakes:
    def added(product: np.ndarray) -> np.ndarray:
        return before + _by_thread(product)

    def backwards() -> np.ndarray:
        of_a, of_b = _flipped(a).reshape(8, 16, -1, 16), _flipped(b).reshape(-1, 16, 8, 16)
        return added(np.einsum("krjs,iskc->irjc", of_b, of_a).reshape(128, 128))

    right, index = _by_thread(a @ b), np.arange(128)
    wrapped, first_fragment = index % 64, index // 64 * 64 + index % 16
    return {
        "`sums` is unchanged. `mma` adds to its first argument: give it `sums[i][j]` itself, and "
        "not a copy.": before,
        "`sums` was cleared or overwritten, but it holds the earlier slices' products.": right,
        "Only the first 16 of DEPTH were used.": lambda: added(a[:, :16] @ b[:16]),
        "`top` was left out, so every warp used the first 64 rows of `a`.": (
            lambda: added(a[wrapped] @ b)
        ),
        "`left` was left out, so every warp used the first 64 columns of `b`.": (
            lambda: added(a @ b[:, wrapped])
        ),
        "`top` and `left` were both left out, so all four warps made the same outputs.": (
            lambda: added(a[wrapped] @ b[:, wrapped])
        ),
        "The same fragment of `a` was used for every i.": lambda: added(a[first_fragment] @ b),
        "The same fragment of `b` was used for every j.": lambda: added(a @ b[:, first_fragment]),
        "i and j are exchanged: in `sums[i][j]`, i goes down `a` and j goes across `b`.": (
            before + right.swapaxes(1, 2)
        ),
        "Only the fragments with i = j were made. Each fragment of `a` meets all four of `b`.": (
            before + right * np.eye(4)[:, :, None]
        ),
        "`b` was loaded as a left operand. The two sides lie differently over the lanes.": (
            lambda: added(a @ _flipped(b))
        ),
        "`a` was loaded as a right operand. The two sides lie differently over the lanes.": (
            lambda: added(_flipped(a) @ b)
        ),
        "The operands of `mma` are the wrong way round: `a`'s fragment comes first.": backwards,
    }


@check("A3.multiply_tiles", points=4, difficulty=2, minutes=25)
def multiply_tiles(trial: Trial) -> None:
    """A warp's products on the tensor cores, with each operand loaded once"""
    _one_slice(trial)
    # A forward pass: the other layout, two slices, and a block that is not full.
    M, N, K = (8 * n for n in trial.sizes(3, low=9, high=15))
    a, b = kernels.rounded(trial.normal(M, K)), kernels.rounded(trial.normal(N, K))
    arguments = {"out": trial.output(M, N), "a": a, "b": b, "bias": None}
    arguments |= {"a_transposed": False, "b_transposed": True}
    launcher = "matmul.matmul_tensor_cores"
    got = kernels.call(trial, launcher, arguments, bf16=True, causes=_CAUSES)
    got.close("out", a.astype(np.float64) @ b.T)


def _one_slice(trial: Trial) -> None:
    a, b = kernels.rounded(trial.normal(128, 128)), kernels.rounded(trial.normal(128, 128))
    before = trial.normal(128, 4, 4, 8)
    got = kernels.launch(
        trial,
        "one_slice",
        1,
        128,
        {"sums": trial.updated(before), "depth": trial.updated(np.zeros(1, np.int32))}
        | {"a": np.ascontiguousarray(a.T), "b": b},
        bf16=True,
        floats=["sums"],
        source=_ONE_SLICE,
        shared_mem=64 << 10,
        defines={"A_TRANSPOSED": 1, "B_TRANSPOSED": 0, "FLOAT_RESULT": 1},
        causes=_CAUSES,
    )
    depth = int(got["depth"][0])
    a, b = a[:, :depth].astype(np.float64), b[:depth].astype(np.float64)
    got.close("sums", before + _by_thread(a @ b), _slice_mistakes(before, a, b))
    if not any(opcode.startswith("mma") for opcode in got.opcodes):
        trial.fail("correct, but it does not use the tensor cores", mistake="Multiply by `mma`.")
    copies = 2 * 128 * depth * 2 // (32 * 16)  # two tiles' bytes, 16 for each lane of a request
    loads = (got.counts[0].shared_requests - copies) / (4 * depth // 16)
    if loads > 8:
        trial.fail(
            f"correct, but a warp loads {loads:g} fragments for each 16 of DEPTH, and 8 are enough",
            mistake="A load inside the innermost loop fetches the same fragment again and again. "
            "Load it once, and keep it in a variable.",
        )


def _operands(
    trial: Trial, sizes: list[int], a_transposed: bool, b_transposed: bool
) -> tuple[dict[str, Any], np.ndarray]:
    """The arguments of cublaslt_call, and the product that they stand for."""
    M, N, K = sizes
    A, B = trial.normal(M, K), trial.normal(K, N)
    stored = {"a": A.T.copy() if a_transposed else A, "b": B.T.copy() if b_transposed else B}
    flags = {"a_transposed": a_transposed, "b_transposed": b_transposed}
    return stored | flags, A.astype(np.float64) @ B


def _gemm(call: dict[str, Any], arrays: dict[str, Any], size: int) -> np.ndarray | str:
    """What a column-major library leaves in C's `size` numbers, or why it cannot make the call."""
    m, n, k = call["m"], call["n"], call["k"]
    memory = {name: arrays[call[name]].ravel() for name in "AB"} | {"C": np.zeros(size)}
    shapes = {"A": (m, k, call["transa"]), "B": (k, n, call["transb"]), "C": (m, n, False)}
    places = {}
    for name, (rows, columns, transposed) in shapes.items():
        rows, columns = (columns, rows) if transposed else (rows, columns)
        ld = call[f"ld{name.lower()}"]
        if ld < rows:
            return f"ld{name.lower()} is {ld}, but a stored column of {name} has {rows} numbers"
        if rows + ld * (columns - 1) > len(memory[name]):
            return f"{columns} columns that are {ld} apart run past the end of {name}"
        place = np.arange(rows)[:, None] + ld * np.arange(columns)
        places[name] = place.T if transposed else place
    memory["C"][places["C"]] = memory["A"][places["A"]] @ memory["B"][places["B"]]
    return memory["C"]


def _misdescribed(call: dict[str, Any], given: dict[str, Any], sizes: list[int]) -> str:
    """The first thing to mend in a call that did not give the product."""
    M, N, K = sizes
    flags, ours = (call["transa"], call["transb"]), (given["a_transposed"], given["b_transposed"])
    distances = (call["lda"], call["ldb"]) == (given["b"].shape[1], given["a"].shape[1])
    slips = {
        "The library writes C by columns, so it must be asked for the transpose of our product. "
        "Which factor comes first in that?": (call["A"], call["B"]) != ("b", "a"),
        "m and n are the rows and columns of the library's C, which is our `out` transposed.": (
            (call["m"], call["n"]) == (M, N)
        ),
        "The sizes are wrong: an array's shape is the other way round when its flag is set.": (
            (call["m"], call["n"], call["k"]) != (N, M, K)
        ),
        "The operands changed places, but their flags stayed behind.": flags == ours != ours[::-1],
        "A flag is wrong. Reading by columns has already transposed each array once, and that is "
        "the transpose which the product needs.": flags != ours[::-1],
        "A leading dimension belongs to the array as it is stored, whatever its flag: the "
        "library's columns are that array's rows.": not distances,
        "ldc is the distance between the columns of C, which are the rows of `out`.": True,
    }
    return next(sentence for sentence, applies in slips.items() if applies)


@check("A3.cublaslt_call", points=2, difficulty=2, minutes=20)
def cublaslt_call(trial: Trial) -> None:
    """A row-major product, asked of a column-major library without a copy"""
    for layout in _LAYOUTS:
        sizes = trial.sizes(3)
        given, expected = _operands(trial, sizes, *layout)
        call = trial.probe(probes.described_call, **given)
        if isinstance(call, str):
            trial.fail(f"it should return a Gemm, but returns {call}")
        if None in (call["A"], call["B"]):
            trial.fail(
                "A and B should be the arrays that it was given",
                mistake="This makes a copy. Describe the memory that is already there.",
            )
        for field in ("m", "n", "k", "lda", "ldb", "ldc"):
            if not isinstance(call[field], int) or call[field] < 1:
                trial.fail(f"{field} should be a positive integer, but is {call[field]!r}")
        case = "with a {} and b {}, a_transposed={} and b_transposed={}".format(
            given["a"].shape, given["b"].shape, *layout
        )
        out = _gemm(call, given, expected.size)
        if isinstance(out, str) or not np.allclose(out, expected.ravel(), atol=1e-4):
            problem = out if isinstance(out, str) else "C's memory does not hold our product"
            fields = ", ".join(f"{name}={value}" for name, value in call.items())
            trial.fail(problem, f"{case}\nit gave {fields}", _misdescribed(call, given, sizes))


@check(
    "A3.cublaslt_on_gpu",
    points=2,
    exercise="A3.cublaslt_call",
    needs=kernels.cublaslt,
    seeded=False,
    seconds=180,
)
def cublaslt_on_gpu(trial: Trial) -> None:
    """The real cuBLASLt accepts the call, and gives the product in all four layouts"""
    cublaslt_call.run(trial)
    for layout in _LAYOUTS:
        given, expected = _operands(trial, [136, 72, 200], *layout)
        got = trial.probe(probes.library_product, **given, shape=list(expected.shape))
        trial.close("out", got, expected)


tensor_cores_no_warnings = no_warnings("A3.tensor_cores_no_warnings", points=1)
