"""Checks for A3/03_matmul."""

from typing import Any

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Trial
from gpt2course.lessons.common.kernel_checks import ATOMICS, call, launch, rounded
from gpt2course.lessons.common.unset_variables import require_numbers

TILE = 32

_COMMA = "C reads `x[i, k]` as `x[k]`: work out one flat index."


def _stored(trial: Trial, bf16: bool, *shape: int) -> np.ndarray:
    return rounded(trial.normal(*shape), bf16)


def _only_in_bf16(got: np.ndarray) -> dict[str, np.ndarray]:
    """For a case that has already passed in fp32, where any wrong result has the same cause."""
    return {
        "It is right in fp32 and wrong in bf16, so something is rounded on the way. Keep the sum "
        "in a float, and make it a `real` only to store it.": got
    }


@check("A3.matmul_naive", points=2, difficulty=1, minutes=15)
def matmul_naive(trial: Trial) -> None:
    """A matrix product, with a thread for each output"""
    M, K, N = sorted(trial.sizes(3, low=9, high=15))
    _naive_case(trial, M, N + 8, K, with_bias=True)
    _naive_case(trial, N + 8, M, 100 + K, with_bias=False)
    _naive_case(trial, M, N, 100 + K, with_bias=True, bf16=True)


def _naive_case(trial: Trial, M: int, N: int, K: int, with_bias: bool, bf16: bool = False) -> None:
    x, weight = _stored(trial, bf16, M, K), _stored(trial, bf16, N, K)
    bias = _stored(trial, bf16, N) if with_bias else None
    arguments = {"out": trial.output(M, N), "x": x, "weight": weight, "bias": bias}
    indices = "A row of `x` or `weight` is K long, and a row of `out` is N long."
    causes = {
        "out-of-bounds": (
            f"The grid overhangs both edges: leave if either the row or the column is outside. "
            f"{indices}"
            if with_bias
            else "In this launch `bias` is null, and must not be read."
        ),
        "race": f"Two threads write one output. Is the column guarded? {indices} {_COMMA}",
        "unwritten": "Some outputs have no thread. The grid's x counts columns, up to N, and its "
        "y rows, up to M. And `out` starts as NaN: assign to it, and do not add.",
    }
    grid, sizes = (N // 8 + 1, M // 4 + 1), {"M": M, "N": N, "K": K}
    got = launch(trial, "matmul_naive", grid, (8, 4), arguments | sizes, bf16=bf16, causes=causes)
    x64, shift = x.astype(np.float64), np.zeros(N) if bias is None else bias
    product = x64 @ weight.T
    mistakes = {
        "`bias` was not added.": product,
        "`bias` is indexed by the row here. It has a number for each column.": (
            product + np.resize(shift, (M, 1))
        ),
        "`bias` was added inside the loop, K times over.": product + K * shift,
        "This reads `weight` as (K, N). It is (N, K): a row for each column of `out`.": (
            x64 @ weight.reshape(K, N) + shift
        ),
        f"Every thread reads row 0 of `x`. {_COMMA}": product[[0] * M] + shift,
        f"Every thread reads row 0 of `weight`. {_COMMA}": product[:, [0] * N] + shift,
        "The loop misses the last of the K products.": x64[:, :-1] @ weight.T[:-1] + shift,
    }
    require_numbers(got, "out")
    got.close("out", product + shift, _only_in_bf16(got["out"]) if bf16 else mistakes)


_TILED_CAUSES = {
    "race": "Each step needs two barriers: one between loading the tiles and reading them, and "
    "one between reading them and loading the next.",
    "uninitialized": "Part of a tile was read before anyone loaded it. Every thread must load, "
    "even one with no output, and a barrier must follow.",
    "divergent-barrier": "Every thread must reach both barriers, even one with no output.",
    "out-of-bounds": "Give `load_tile` the sizes as the product sees them, however the matrix is "
    "stored: A is M by K, and B is K by N. A tile's own indices stay below TILE.",
}


@check("A3.matmul_tiled", points=3, difficulty=2, minutes=25)
def matmul_tiled(trial: Trial) -> None:
    """A matrix product from tiles in shared memory"""
    M, N, K = trial.sizes(3, low=3, high=20)
    _tiled_case(trial, TILE + M, TILE + N, 2 * TILE + K)
    _tiled_case(trial, M, TILE + N, TILE + K, bf16=True, b_transposed=True)
    _tiled_case(trial, TILE + M, N, 2 * TILE, bf16=True, a_transposed=True)


def _tiled_case(
    trial: Trial,
    M: int,
    N: int,
    K: int,
    bf16: bool = False,
    a_transposed: bool = False,
    b_transposed: bool = False,
) -> None:
    """As in a linear layer, a transposed B comes with a bias, and a transposed A accumulates."""
    A, B = _stored(trial, bf16, M, K), _stored(trial, bf16, K, N)
    a, b = (A.T.copy() if a_transposed else A), (B.T.copy() if b_transposed else B)
    bias, before = _stored(trial, bf16, N), trial.normal(M, N)
    arguments = {
        "out": trial.updated(before) if a_transposed else trial.output(M, N),
        "a": a,
        "b": b,
        "bias": bias if b_transposed else None,
        "a_transposed": a_transposed,
        "b_transposed": b_transposed,
        "accumulate": a_transposed,
    }
    floats = ["out"] if a_transposed else []
    got = call(
        trial, "matmul.matmul_tiled", arguments, bf16=bf16, floats=floats, causes=_TILED_CAUSES
    )
    A, rest = A.astype(np.float64), bias * b_transposed + before * a_transposed
    mistakes = {sentence: wrong + rest for sentence, wrong in _wrong_walks(A, B).items()}
    mistakes["`load_tile` must be told how each matrix is stored: pass it that matrix's macro."] = (
        a.reshape(M, K).astype(np.float64) @ b.reshape(K, N) + rest
    )
    got.close("out", A @ B + rest, mistakes)

    needed = A.size * -(-N // TILE) + B.size * -(-M // TILE) + 2 * M * N
    loaded = got.counts[0].load_bytes // (2 if bf16 else 4)
    if loaded > 2 * needed:
        trial.fail(
            f"correct, but it loads {loaded:,} numbers from global memory; {needed:,} are enough",
            mistake="Load each tile once for the whole block, and multiply from shared memory.",
        )


def _wrong_walks(A: np.ndarray, B: np.ndarray) -> dict[str, Any]:
    (M, K), N = A.shape, B.shape[1]
    whole, last, side = K // TILE * TILE, (K - 1) // TILE * TILE, -(-max(M, N, K) // TILE)

    def tiles(matrix: np.ndarray) -> np.ndarray:  # (tile's row, row, tile's column, column)
        padding = [(0, side * TILE - size) for size in matrix.shape]
        return np.pad(matrix, padding).reshape(side, TILE, side, TILE)

    def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a.reshape(side * TILE, -1) @ b.reshape(side * TILE, -1))[:M, :N]

    def summed(subscripts: str) -> np.ndarray:
        return np.einsum(subscripts, a, b).reshape(side * TILE, -1)[:M, :N]

    a, b = tiles(A), tiles(B)
    return {
        "The last, partly filled tile is missing: K need not be a multiple of TILE.": (
            A[:, :whole] @ B[:whole]
        ),
        "This is the first pair of tiles alone. Walk along the whole of K.": A[:, :TILE] @ B[:TILE],
        "This is the last pair of tiles alone. `sum` must carry on from step to step.": (
            A[:, last:] @ B[last:]
        ),
        "This reads a row of `b_tile`. A thread needs a column of it.": (
            product(a, b.swapaxes(1, 3))
        ),
        "Within the tile, `threadIdx.y` is the row and `threadIdx.x` the column.": (
            summed("aibk,bkcj->ajci")
        ),
        "A's tile never moves. [top, left] is a corner in `out`; A's column walks along K.": (
            summed("aick,bkcj->aicj")
        ),
        "B's tile never moves. [top, left] is a corner in `out`; B's row walks along K.": (
            summed("aibk,akcj->aicj")
        ),
        "Neither tile moves. [top, left] is a corner in `out`; A's and B's walk along K.": (
            -(-K // TILE) * summed("aick,akcj->aicj")
        ),
        "B's corner has its row and column swapped. Its tiles move downwards, at `left`.": (
            product(a, b.swapaxes(0, 2))
        ),
        "A's corner has its row and column swapped. Its tiles move to the right, at `top`.": (
            product(a.swapaxes(0, 2), b)
        ),
    }


_BIAS_CAUSES = {
    "out-of-bounds": "There are two edges. A thread whose pack starts at column C or beyond must "
    "leave, and the last run must stop at row N.",
    "race": "Two threads write the same sums. Each block along y has its own row of `partials`, "
    "each thread its own PACK columns, and a spare thread none.",
    "misaligned": "A thread's number counts packs: its first column is PACK times that.",
    "unwritten": "Each block along y writes its own row of `partials`, and the packs are counted "
    "across all the blocks along x. Use `store_floats`, which writes a whole pack.",
}


@check("A3.bias_backward", points=2, difficulty=2, minutes=15, stretch=True, banned=ATOMICS)
def bias_backward(trial: Trial) -> None:
    """Partial sums of a matrix's columns, a pack for each thread"""
    short, runs, each = sorted(trial.sizes(3, low=2, high=11))
    _bias_case(trial, runs * each + short, C=4 * (33 + each), each=each, bf16=False)
    _bias_case(trial, 2 * (each + 9), C=8 * (33 + runs), each=each + 9, bf16=True)


def _bias_case(trial: Trial, N: int, C: int, each: int, bf16: bool) -> None:
    dout, firsts, pack = _stored(trial, bf16, N, C), np.arange(0, N, each), 8 if bf16 else 4
    partials = trial.output(len(firsts), C)
    got = launch(
        trial,
        "bias_backward",
        (C // pack // 32 + 1, len(firsts)),
        32,
        {"partials": partials, "dout": dout, "N": N, "C": C, "each": each},
        bf16=bf16,
        floats=["partials"],
        causes=_BIAS_CAUSES,
    )
    rows = dout.astype(np.float64)
    sums = np.add.reduceat(rows, firsts)
    mistakes = {
        "This is each run's last row alone. Add every row to the sums.": (
            rows[np.minimum(firsts + each, N) - 1]
        ),
        "Each block went on to row N. It must stop after `each` rows.": (
            [rows[first:].sum(axis=0) for first in firsts]
        ),
        "Block y starts at row y here. Before it come y whole runs.": (
            [rows[y : y + each].sum(axis=0) for y in range(len(firsts))]
        ),
        "Only four numbers of each pack were summed. In bf16, PACK is 8.": (
            sums * (np.arange(C) % pack < 4)
        ),
    }
    require_numbers(got, "partials")
    got.close("partials", sums, mistakes)
    if got.counts[0].load_sectors * 32 > 1.5 * dout.size * (2 if bf16 else 4):
        trial.fail(
            "correct, but it fetches the same sectors of dout several times",
            mistake="Read each pack once, by one `load_pack`, and not a number at a time.",
        )


matmul_no_warnings = no_warnings("A3.matmul_no_warnings", points=1)
