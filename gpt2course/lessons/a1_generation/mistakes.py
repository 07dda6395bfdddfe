"""Wrong and right answers to A1/05_generation."""

ATTENTION, STEP = "A1.cached_attention", "A1.cached_step"

EMBEDDING = '(params["wte"][token] + params["wpe"][position]).reshape(1, 1, -1)'
IN_PLACE = 'params["wte"][token][None, None]; x += params["wpe"][position]'
MASKED = "softmax(np.where(np.arange(cache.shape[2]) <= position, scores, -np.inf))"
UNSHIFTED = "np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (ATTENTION, "not divided by √HS", [" / math.sqrt(HS)", ""]),
    (ATTENTION, "divided by √C", ["sqrt(HS)", "sqrt(NH * HS)"]),
    (ATTENTION, "did not attend to itself", [": position + 1]", ":position]"]),
    (ATTENTION, "unused slots included", [": position + 1]", ":]"]),
    (ATTENTION, "0 × NaN", [": position + 1]", ":]", "softmax(scores)", MASKED]),
    (ATTENTION, "were not stored", ["q, k, v =", "cache = cache.copy(); q, k, v ="]),
    (ATTENTION, "Keys belong in", ["q, k, v =", "q, v, k ="]),
    (ATTENTION, "not grouped by head", ["(3, NH, HS)", "(NH, 3, HS).swapaxes(0, 1)"]),
    (ATTENTION, "exp overflowed", ["softmax(scores)", UNSHIFTED]),
    (STEP, "position 0's embedding", ['"wpe"][position]', '"wpe"][0]']),
    (STEP, "alters the model", [EMBEDDING, IN_PLACE]),
    (STEP, "keys and values of its own", ["cache[layer]", "cache[0]"]),
    (STEP, "one block's slice", ["cache[layer]", "cache"]),
    (STEP, "first block's weights", ["(params, layer)", "(params, 0)"]),
    (STEP, "GELU was left out", ["branch, fch_gelu,", "branch, fch,"]),
    (STEP, "without the last layer norm", ["None], ln,", "None], x,"]),
    (STEP, "never written", ["logits[None, None]", "logits[None, None].copy()"]),
    (STEP, "swap in faster ones", ["ops.gelu", "plain.gelu"]),
    (ATTENTION, "on the wrong axis", ["0, :, position]", "0, position + NH]"]),
    (STEP, "through `ops`", ["ops.gelu", "gelu"]),
    (STEP, "by its name alone", [" cached_attention(", " ops.cached_attention("]),
]

OTHER_RIGHT_ANSWERS = [
    (ATTENTION, ["q[:, None] @ keys.swapaxes(-1, -2)", "(q[:, None] * keys).sum(-1)[:, None]"]),
    (STEP, ["x += branch", "x = x + branch"]),
    (STEP, ["x.dtype", "np.float64"]),
]
