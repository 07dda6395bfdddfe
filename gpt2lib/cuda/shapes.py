"""What the launchers ask of their arrays. A kernel gets bare addresses, and can check nothing."""

from gpt2lib.cuda.arrays import Array, is_bfloat16

PACK_BYTES = 16


def packs_in(count: int, array: Array) -> int:
    """How many 128-bit packs hold `count` of this array's numbers."""
    per_pack = PACK_BYTES // array.itemsize
    if count % per_pack:
        raise ValueError(
            f"this kernel moves {per_pack} {array.dtype} numbers at a time, "
            f"so it needs a multiple of {per_pack}, not {count}"
        )
    return count // per_pack


def require_alike(*arrays: Array) -> None:
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        kinds = ", ".join(f"{array.dtype} {array.shape}" for array in arrays)
        raise ValueError(f"these arrays must have one shape and type, but are {kinds}")


def as_rows(array: Array) -> Array:
    """(B, T, C) seen as (B * T, C)."""
    return array.reshape(-1, array.shape[-1])


def product_sizes(
    out: Array, a: Array, b: Array, a_transposed: bool, b_transposed: bool
) -> tuple[int, int, int]:
    """M, N and K of out = A @ B, where `a` and `b` are A and B or their transposes."""
    M, K = a.shape[::-1] if a_transposed else a.shape
    inner, N = b.shape[::-1] if b_transposed else b.shape
    if inner != K or out.shape != (M, N) or a.dtype != b.dtype:
        raise ValueError(
            f"{a.dtype} ({M}, {K}) times {b.dtype} ({inner}, {N}) does not give {out.shape}"
        )
    return M, N, K


def require_tensor_core_operands(out: Array, a: Array, b: Array) -> None:
    if not is_bfloat16(a):
        raise ValueError(f"the tensor-core kernel multiplies bfloat16, not {a.dtype}")
    for array in (out, a, b):
        packs_in(array.shape[1], a)
