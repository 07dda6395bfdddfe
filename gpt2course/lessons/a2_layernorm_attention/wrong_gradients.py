"""For the check of attention's backward pass: heads, weights, and the known wrong gradients."""

from typing import Any

import numpy as np
import torch


def split(x: Any, NH: int) -> Any:
    return x.reshape(*x.shape[:2], NH, -1).swapaxes(1, 2)


def merge(x: Any) -> Any:
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def weights(qkv: np.ndarray, NH: int) -> np.ndarray:
    q, k, _ = (split(part, NH) for part in torch.tensor(qkv).double().chunk(3, -1))
    future = torch.ones(q.shape[2], q.shape[2], dtype=torch.bool).triu(1)
    scores = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(future, -torch.inf)
    return scores.softmax(-1).float().numpy()


def wrong_gradients(dout: np.ndarray, qkv: np.ndarray, NH: int) -> dict[str, dict[str, np.ndarray]]:
    """Wrong gradients of shape (B, NH, T, HS), in the order in which the page derives them."""
    q, k, v = (split(part, NH) for part in np.split(qkv.astype(np.float64), 3, -1))
    att, dheads, root = weights(qkv, NH), split(dout, NH), q.shape[-1] ** 0.5

    def flip(x: np.ndarray) -> np.ndarray:
        return x.swapaxes(-1, -2)

    def through_softmax(dout: np.ndarray, out: np.ndarray) -> np.ndarray:
        return out * (dout - (dout * out).sum(-1, keepdims=True)) / root

    datt = dheads @ flip(v)
    dproducts = through_softmax(datt, att)
    wrong_products = {
        "The factor 1/√HS is missing.": dproducts * root,
        "This divides by √C. The scores were divided by √HS, the size of one head.": (
            dproducts / NH**0.5
        ),
        "This divides by HS, or by √HS twice.": dproducts / root,
        "This multiplies by √HS. The backward pass divides, as the forward pass did.": (
            dproducts * root**2
        ),
        "Softmax was skipped: the weights' gradient is not the scores'.": datt / root,
        "Softmax was skipped: masking the weights' gradient is not enough.": np.tril(datt) / root,
        "`softmax_backward` takes the gradient first and the weights second.": (
            through_softmax(att, datt)
        ),
        "The weights' gradient is transposed: its rows belong to `dout`, its columns to v.": (
            through_softmax(flip(datt), att)
        ),
    }
    return {
        "dv": {
            "The weights were not transposed. A value's readers lie down a column.": att @ dheads,
            "The values are not scaled by 1/√HS: only the scores are.": flip(att) @ dheads / root,
            "`dout` was split by a reshape alone, which mixes up heads and positions.": (
                flip(att) @ dout.reshape(dheads.shape)
            ),
        },
        "dq": {
            **{sentence: wrong @ k for sentence, wrong in wrong_products.items()},
            "A query's slopes are the keys, not the queries.": dproducts @ q,
            "A query's readers lie along a row: it needs no transpose.": flip(dproducts) @ k,
        },
        "dk": {
            **{sentence: flip(wrong) @ q for sentence, wrong in wrong_products.items()},
            "A key's slopes are the queries, not the keys.": flip(dproducts) @ k,
            "The scores' gradient was not transposed. A key's readers lie down a column.": (
                dproducts @ q
            ),
        },
    }
