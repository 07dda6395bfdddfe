"""Wrong and right answers to A2/01_chain_rule."""

RESIDUAL, GELU, MATMUL = "A2.residual_backward", "A2.gelu_backward", "A2.matmul_backward"
LOSS, ENCODER = "A2.crossentropy_backward", "A2.encoder_backward"

NEEDS_ADDING, NEEDS_WRITING = "`=` where `+=` is needed", "`+=` where `=` is needed"
ADD_AT, SUBTRACT = "np.add.at(dwte, tokens, dout)", "dlogits[b, t, targets] -= 1"
INNER = "GELU_SCALE * (x + GELU_CUBIC * x**3)"
DWEIGHT = "drows.T @ x.reshape(-1, C)"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (RESIDUAL, NEEDS_ADDING, ["da += dout", "da[...] = dout"]),
    (RESIDUAL, NEEDS_WRITING, ["db[...] = dout", "db += dout"]),
    (RESIDUAL, "has not changed", ["da += dout", "da = da + dout"]),
    (RESIDUAL, "only points the name", ["db[...] = dout", "db = dout"]),
    (RESIDUAL, "not shared out", ["da += dout", "da += dout / 2"]),
    (RESIDUAL, "all of `da`", ["db[...] = dout", "db[...] = da"]),
    (RESIDUAL, "NaN", ["db[...] = dout", "db *= 0; db += dout"]),
    (GELU, NEEDS_WRITING, ["dx[...] =", "dx +="]),
    (GELU, "never multiplied by `dout`", ["dout * slope", "slope"]),
    (GELU, "the 3 is missing", ["3 * GELU_CUBIC", "GELU_CUBIC"]),
    (GELU, "slope of u is missing", [" * inner_slope", ""]),
    (GELU, "not 3x³", ["3 * GELU_CUBIC", "3 * x * GELU_CUBIC"]),
    (GELU, "not the tanh of u²", ["tanh * tanh", f"np.tanh(({INNER}) ** 2)"]),
    (GELU, "`np.tanh` takes an array", ["np.tanh", "math.tanh"]),
    (GELU, "square is missing", ["tanh * tanh", "tanh"]),
    (GELU, "Also, `dx` needs `=`", ["tanh * tanh", "tanh", "dx[...] =", "dx +="]),
    (MATMUL, NEEDS_WRITING, ["dx[...] =", "dx +="]),
    (MATMUL, NEEDS_ADDING, ["dweight +=", "dweight[...] ="]),
    (MATMUL, NEEDS_ADDING, ["dbias +=", "dbias[...] ="]),
    (MATMUL, "mean over the tokens", ["drows.sum", "drows.mean"]),
    (MATMUL, "inner sizes differ", ["drows @ weight", "drows @ weight.T"]),
    (MATMUL, "`dweight` is (OC, C)", [DWEIGHT, "x.reshape(-1, C).T @ drows"]),
    (MATMUL, "first sequence", [DWEIGHT, "dout[0].T @ x[0]"]),
    (MATMUL, "has no bias", ["if dbias is not None", "if True"]),
    (MATMUL, "neither true nor false", ["if dbias is not None", "if dbias"]),
    (LOSS, "`scale` was not applied", ["dlogits *= scale", "pass"]),
    (LOSS, "in place of `scale`", ["*= scale", "/= targets.size"]),
    (LOSS, "sign is wrong", ["*= scale", "*= -scale"]),
    (LOSS, "every token's target", ["[b, t, targets]", "[:, :, targets]"]),
    (LOSS, "divides by `scale`", ["*= scale", "/= scale"]),
    (LOSS, "set to −1", ["-= 1", "= -1"]),
    (LOSS, "at every position", [SUBTRACT, "for y in targets.flat: dlogits[:, :, y] -= 1"]),
    (LOSS, "copies nothing", ["dlogits[...] = probs", "dlogits = probs"]),
    (LOSS, "changed its input probs", ["dlogits[...] = probs", "dlogits = probs"]),
    (
        LOSS,
        NEEDS_WRITING,
        ["dlogits[...] = probs", "g = probs.copy()", "dlogits[b", "g[b"]
        + ["dlogits *= scale", "dlogits += g * scale"],
    ),
    (LOSS, "identity matrix", [SUBTRACT, "dlogits -= np.eye(probs.shape[-1])[targets]"]),
    (ENCODER, "repeated id was counted once", [ADD_AT, "dwte[tokens] += dout"]),
    (ENCODER, "within a sequence", [ADD_AT, "for i, d in zip(tokens, dout): dwte[i] += d"]),
    (ENCODER, NEEDS_ADDING, [ADD_AT, f"dwte[...] = 0; {ADD_AT}"]),
    (ENCODER, NEEDS_ADDING, ["dwpe[:T] +=", "dwpe[:T] ="]),
    (ENCODER, "mean over the sequences", ["dout.sum", "dout.mean"]),
    (ENCODER, "the first T were read", ["dwpe[:T] +=", "dwpe +="]),
    (
        ENCODER,
        "identity matrix",
        [ADD_AT, "dwte += np.tensordot(np.eye(len(dwte))[tokens], dout, ((0, 1), (0, 1)))"],
    ),
]

OTHER_RIGHT_ANSWERS = [
    (RESIDUAL, ["db[...] = dout", "np.copyto(db, dout)"]),
    (GELU, ["(1 - tanh * tanh)", "(1 - tanh) * (1 + tanh)", "x * x * x", "x**3"]),
    (MATMUL, [DWEIGHT, "sum(d.T @ rows for d, rows in zip(dout, x))"]),
    (MATMUL, [DWEIGHT, "np.tensordot(dout, x, ((0, 1), (0, 1)))"]),
    (LOSS, [SUBTRACT, "dlogits -= targets[..., None] == np.arange(probs.shape[-1])"]),
    (ENCODER, [ADD_AT, "for i in np.ndindex(tokens.shape): dwte[tokens[i]] += dout[i]"]),
]
