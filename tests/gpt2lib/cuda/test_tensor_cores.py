import numpy as np
import pytest
from ml_dtypes import bfloat16

from gpt2lib.cuda.matmul import matmul_tensor_cores, splits_for


def operands(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(bfloat16) for shape in shapes]


def error(got, expected):
    return np.linalg.norm(got.astype(float) - expected) / np.linalg.norm(expected)


@pytest.mark.slow
def test_a_gradient_whose_long_sum_is_split_accumulates():
    a, b, before = operands((2056, 8), (2056, 16), (8, 16))
    assert splits_for(8, 16, 2056) == 2
    out = before.astype(np.float32)
    matmul_tensor_cores(out, a, b, a_transposed=True, accumulate=True)
    assert error(out, before.astype(float) + a.astype(float).T @ b.astype(float)) < 1e-5


@pytest.mark.slow
def test_a_last_band_that_is_not_full_gets_its_product_and_its_bias():
    x, weight, bias = operands((8 * 128 + 3, 8), (136, 8), (136,))
    out = np.full((len(x), 136), np.nan, bfloat16)
    matmul_tensor_cores(out, x, weight, bias, b_transposed=True)
    assert error(out, x.astype(float) @ weight.astype(float).T + bias.astype(float)) < 2**-8
