"""Wrong and right answers to A1/01_embeddings."""

ENCODER, LAYERNORM = "A1.encoder_forward", "A1.layernorm_forward"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (ENCODER, "position was never added", [" + wpe[:T]", ""]),
    (ENCODER, "only T long", ["wpe[:T]", "wpe"]),
    (ENCODER, "B rows", ["wpe[:T]", "wpe[: len(tokens)]"]),
    (ENCODER, "A token id is no position", ["wpe[:T]", "wpe[tokens]"]),
    (ENCODER, "only points the name", ["out[...] =", "out ="]),
    (ENCODER, "returns its result", ["out[...] =", "return"]),
    (ENCODER, "was added to", ["out[...] =", "out[...] +="]),
    (LAYERNORM, "divided by C − 1", ["(centred**2).mean(axis=-1)", "x.var(axis=-1, ddof=1)"]),
    (LAYERNORM, "outside the square root", ["np.sqrt(variance + EPS)", "(variance**0.5 + EPS)"]),
    (LAYERNORM, "leaving ε out", [" + EPS)\n    out", ")\n    out"]),
    (LAYERNORM, "its reciprocal", ["1 / np.sqrt", "np.sqrt"]),
    (LAYERNORM, "last axis of length 1", ["x - mean[..., None]", "x - mean"]),
    (LAYERNORM, "`bias` was not added", [" + bias", ""]),
    (LAYERNORM, "changed its input x", ["centred = x -", "x -= mean[..., None]; centred = x #"]),
    (ENCODER, "the sequence's number", ["wpe[:T]", "np.resize(wpe, (len(out), 1, out.shape[2]))"]),
    (LAYERNORM, "taken twice", ["(centred**2).mean(axis=-1)", "x.std(axis=-1)"]),
    (LAYERNORM, "one variance for the whole", ["(centred**2).mean(axis=-1)", "x.var()"]),
    (LAYERNORM, "not divided by C", ["(centred**2).mean(", "(centred**2).sum("]),
    (LAYERNORM, "already a reciprocal", ["* rstd[", "/ rstd["]),
]

OTHER_RIGHT_ANSWERS = [
    (ENCODER, ["wte[tokens]", "np.eye(len(wte))[tokens] @ wte"]),
    (LAYERNORM, ["(centred**2).mean(axis=-1)", "(x * x).mean(axis=-1) - mean**2"]),
]
