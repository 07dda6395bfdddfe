"""Launches of the kernels that need a Hopper GPU."""

from dataclasses import replace
from itertools import product

import ml_dtypes
import numpy as np
from numpy import float16, float32, int32, uint8, uint32, uint64

from .case import Case, Output, source_of
from .generated import Form, case_of_forms
from .inputs import BF16, any_bits, float_operand, integers, quarters, uniform, unwritten
from .programs import INTS, launch

E4M3 = ml_dtypes.float8_e4m3fn
MATMUL_SHARED = 4 * 49152 + 32768 + 64


def on_hopper(path: str, grid: int, block: int, *args, results: tuple[int, ...], **rest) -> Case:
    case = launch(path, grid, block, *args)
    outputs = [Output(f"argument {n}", n) for n in results]
    return replace(case, source=source_of("hopper_parts") + case.source, outputs=outputs, **rest)


def descriptor(start: int, leading: int, stride: int, swizzle: int) -> int:
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | swizzle << 62


def products() -> list[Case]:
    """Every swizzle, from the start of its pattern and from within it, with unusual offsets."""
    pairs = [
        [descriptor(start, 4096, 1024, swizzle), descriptor(8192 + start, 3072, 2048, swizzle)]
        for start, swizzle in [*product((0, 384), range(4)), (96, 1), (32, 2)]
    ]

    def case(name, dtype, registers, chosen=pairs[1:2], sums=float32):
        x = quarters(1, 32768 // np.dtype(dtype).itemsize, dtype)
        out = quarters(2, len(chosen) * 512 * registers // np.dtype(sums).itemsize, sums)
        args = x, np.array(chosen, uint64), out
        return on_hopper(f"hopper.wgmma_{name}", len(chosen), 128, *args, results=(2,))

    return [
        case("bf16", BF16, 8, pairs),
        case("transposed", BF16, 40, pairs[:4] + pairs[5:6]),
        case("fp16", float16, 8),
        case("tf32", float32, 8),
        case("e4m3", E4M3, 8),
        case("mixed_fp8", E4M3, 8),
        case("fp16_sums", float16, 4, sums=float16),
    ]


def copies() -> list[Case]:
    cases, array = [], any_bits(1, 20 * 96, np.uint16).reshape(20, 96)
    places = np.array([[8, 3, 0], [-8, -2, 1024], [88, 15, 0], [0, 0, 384]], int32)
    for swizzle, columns in ((0, 24), (32, 16), (64, 32), (128, 64)):
        args = array, places, int32(32 * columns), unwritten(4 * 32 * columns, uint8)
        maps = {0: ((16, columns), swizzle)}
        name = f"box_loads_{swizzle}"
        cases.append(
            on_hopper("hopper.box_loads", 4, 32, *args, results=(3,), maps=maps, name=name)
        )
    args = integers(2, (4, 5, 16), 1, 999), INTS, unwritten((16, 24), int32), unwritten(289, int32)
    maps = {0: ((2, 4, 16), 0), 2: ((16, 16), 64)}
    return [*cases, on_hopper("hopper.bulk_copies", 1, 32, *args, results=(2, 3), maps=maps)]


def matmul(name, M, N, K, a_t=False, b_t=False, dtype=BF16, blocks=1) -> Case:
    a, b = (
        quarters(1, (K, M) if a_t else (M, K), dtype),
        quarters(2, (K, N) if b_t else (N, K), dtype),
    )
    depth = 128 // a.itemsize
    boxes = (64 if a_t else 128, depth), (64 if b_t else 256, depth), (64, 64)
    flags = ", ".join(str(flag).lower() for flag in (a_t, b_t, dtype == E4M3))
    return on_hopper(
        f"hopper_matmul.hopper_matmul<{flags}>",
        *(blocks, 384, a, b, unwritten((M, N), BF16), int32(M), int32(N), int32(K)),
        results=(2,),
        name=name,
        maps={n: (box, 128) for n, box in enumerate(boxes)},
        shared_mem=MATMUL_SHARED,
    )


def fp8() -> list[Case]:
    forms = []
    for type, relu in product(("e4m3x2", "e5m2x2"), ("", ".relu")):
        forms.append(Form(f"cvt.rn.satfinite{relu}.{type}.f32", "u16", ("f32", "f32")))
        forms.append(Form(f"cvt.rn.satfinite{relu}.{type}.f16x2", "u16", ("f16x2",)))
        forms.append(Form(f"cvt.rn{relu}.f16x2.{type}", "f16x2", ("u16",)))
    ties = np.ldexp(np.arange(16, 32, dtype=float32), np.arange(-16, 16, 2)[:, None]).ravel()
    x = np.concatenate([ties, uniform(1, 128, -500, 500), float_operand(float32, 1)])
    types = launch("fp8.fp8_types", 1, 192, x, unwritten(384, uint32), unwritten(768))
    return [case_of_forms("fp8_conversions", forms), types]


CASES = [
    *products(),
    *copies(),
    *fp8(),
    replace(
        launch("libcu_tma.library_tma", 1, 128, integers(3, (16, 32), 1, 999)),
        maps={0: ((8, 16), 0)},
        compilers=("nvrtc",),
    ),
    on_hopper("hopper.matrix_stores", 1, 32, INTS, unwritten(224, int32), results=(1,)),
    on_hopper("hopper.named_barriers", 1, 96, INTS, unwritten(96, int32), results=(1,)),
    matmul("hopper_matmul", 136, 88, 200),
    matmul("hopper_matmul_transposed", 72, 264, 72, a_t=True, b_t=True, blocks=2),
    matmul("hopper_matmul_fp8", 72, 88, 144, dtype=E4M3),
]
