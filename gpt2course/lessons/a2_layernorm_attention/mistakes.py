"""Wrong and right answers to A2/02_layernorm_attention."""

LAYERNORM, SOFTMAX = "A2.layernorm_backward", "A2.softmax_backward"
ATTENTION = "A2.attention_backward"

NEEDS_ADDING, NEEDS_WRITING = "`=` where `+=` is needed", "`+=` where `=` is needed"
ROUTES = "dnorm - through_mean - through_variance"
JOIN = "np.concatenate([merge_heads(dq), merge_heads(dk), merge_heads(dv)], axis=-1)"
SCALE, SOFTMAX_CALL = " / math.sqrt(q.shape[-1])", "softmax_backward(datt, att)"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (LAYERNORM, NEEDS_ADDING, ["dx +=", "dx[...] ="]),
    (LAYERNORM, NEEDS_ADDING, ["dweight +=", "dweight[...] ="]),
    (LAYERNORM, NEEDS_ADDING, ["dbias +=", "dbias[...] ="]),
    (LAYERNORM, "as constants", [ROUTES, "dnorm"]),
    (LAYERNORM, "through the mean is missing", [" - through_mean", ""]),
    (LAYERNORM, "through the variance is missing", [" - through_variance", ""]),
    (LAYERNORM, "r falls as v grows", ["- through_variance", "+ through_variance"]),
    (LAYERNORM, "c falls as μ grows", ["- through_mean", "+ through_mean"]),
    (LAYERNORM, "r too many", ["- through_variance", "- through_variance * rstd[..., None]"]),
    (LAYERNORM, "lacks one factor r", ["(dnorm * norm)", "(dnorm * (x - mean[..., None]))"]),
    (LAYERNORM, "divided by C", [".mean(axis", ".sum(axis"]),
    (LAYERNORM, "`weight` was left out", ["dout * weight", "dout"]),
    (LAYERNORM, "applied last", ["dout * weight", "dout", "dx += ", "dx += weight * "]),
    (LAYERNORM, "not `x`", ["(dout * norm)", "(dout * x)"]),
    (LAYERNORM, "last axis of length 1", ["mean[..., None]", "mean"]),
    (SOFTMAX, "own output only", ["out * (dout - average)", "dout * out * (1 - out)"]),
    (SOFTMAX, "weighted by p", ["(dout * out).sum", "dout.sum"]),
    (SOFTMAX, "sum to 1 already", [").sum(", ").mean("]),
    (SOFTMAX, "whole array", ["axis=-1, ", ""]),
    (SOFTMAX, "over axis 1", ["axis=-1", "axis=1"]),
    (SOFTMAX, "last axis of length 1", [", keepdims=True", ""]),
    (SOFTMAX, "returns its result", ["return out", "dx = out"]),
    (ATTENTION, NEEDS_WRITING, ["dqkv[...] =", "dqkv +="]),
    (ATTENTION, "only points the name", ["dqkv[...] =", "dqkv ="]),
    (ATTENTION, "1/√HS is missing", [SCALE, ""]),
    (ATTENTION, "divides by √C", ["q.shape[-1]", "dout.shape[-1]"]),
    (ATTENTION, "A value's readers", ["att.swapaxes(-1, -2) @", "att @"]),
    (ATTENTION, "A key's readers", ["dproducts.swapaxes(-1, -2)", "dproducts"]),
    (ATTENTION, "Softmax was skipped", [SOFTMAX_CALL, "datt"]),
    (ATTENTION, "gradient first", [SOFTMAX_CALL, "softmax_backward(att, datt)"]),
    (ATTENTION, "The order is", ["(dq), merge_heads(dk)", "(dk), merge_heads(dq)"]),
    (ATTENTION, "merged by a reshape", ["merge_heads(dv)", "dv.reshape(dout.shape)"]),
    (ATTENTION, "head by head", [JOIN, "merge_heads(np.concatenate([dq, dk, dv], axis=-1))"]),
    (ATTENTION, "split by a reshape", ["split_heads(dout, NH)", "dout.reshape(q.shape)"]),
    (
        ATTENTION,
        "needs no mask",
        [SOFTMAX_CALL, "np.where(att > 0, softmax_backward(datt, att), np.nan)"],
    ),
    (ATTENTION, "all four axes", ["v.swapaxes(-1, -2)", "v.T"]),
]

SIX_STEPS = """c, r, C = x - mean[..., None], rstd[..., None], x.shape[-1]
    dvariance = -0.5 * r**3 * (dnorm * c).sum(-1, keepdims=True)
    dc = r * dnorm + 2 * c / C * dvariance
    dx += dc - dc.sum(-1, keepdims=True) / C"""
JACOBIAN = "out[..., None] * (np.eye(out.shape[-1]) - out[..., None, :])"

OTHER_RIGHT_ANSWERS = [
    (LAYERNORM, [f"dx += rstd[..., None] * ({ROUTES})", SIX_STEPS]),
    (SOFTMAX, ["out * (dout - average)", f"({JACOBIAN} @ dout[..., None])[..., 0]"]),
    (ATTENTION, [SOFTMAX_CALL, "att * (datt - (dheads * (att @ v)).sum(-1, keepdims=True))"]),
    (ATTENTION, [SOFTMAX_CALL, "softmax_backward(np.tril(datt), att)"]),
]
