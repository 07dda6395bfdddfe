"""Wrong and right answers to A3/09_whole_step."""

FORWARD, BACKWARD = "A3.block_forward", "A3.block_backward"
UPDATE, MFU = "A3.gpt2_update", "A3.mfu"
# The update with a walk over the tensors of its own.
BY_HAND = [
    "update_tensors(settings, adamw_at, gpt2_layout(shapes), state, step, grad_scale)",
    """start = 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        decay = settings.weight_decay if name in DECAYED else 0.0
        adamw(state, start, stop, step, settings._replace(weight_decay=decay), grad_scale)
        start = stop""",
]

GELU_BACK = '    ops.gelu_backward(d["fch"], d["fch"], a["fch"])\n'
SCALE = "clip / norm if clip is not None and norm > clip else 1.0"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (FORWARD, "latest state", ['*written, a["middle"]', '*written, a["x"]']),
    (FORWARD, "comes after it", ['p["next_lnw"], p["next_lnb"]', 'p["ln1w"], p["ln1b"]']),
    (FORWARD, "sum comes first", ['a["middle"], a["ln2"],', 'a["ln2"], a["middle"],']),
    (FORWARD, "is a race", ['forward(a["branch"], a["atty"]', 'forward(a["atty"], a["atty"]']),
    (FORWARD, "from the layer norm", ['a["qkv"], a["ln1"]', 'a["qkv"], a["x"]']),
    (FORWARD, "after its call", ['p["fcw"]', 'p["fchw"]']),
    (BACKWARD, "depends on its input", ['d["fch"], a["fch"])', 'd["fch"], a["fch_gelu"])']),
    (BACKWARD, "that this layer norm read", ['a["middle"], p["ln2w"]', 'a["ln2"], p["ln2w"]']),
    (
        BACKWARD,
        "rejoins the stream",
        ['backward(d["stream"], g["ln1w"]', 'backward(d["ln"], g["ln1w"]'],
    ),
    (BACKWARD, "`gelu_backward` is never called", [GELU_BACK, ""]),
    (
        BACKWARD,
        "must not be cleared",
        ['to use\n    """', 'to use\n    """\n    d["stream"].fill(0)'],
    ),
    (UPDATE, "was stretched", [" and norm > clip", ""]),
    (UPDATE, "Every tensor decayed", [*BY_HAND, " if name in DECAYED else 0.0", ""]),
    (UPDATE, "go by the name", [*BY_HAND, "name in DECAYED", "len(shape) > 1"]),
    (UPDATE, "were not updated", [*BY_HAND, "start = stop", "pass"]),
    (UPDATE, "it took the step", ["not math.isfinite(norm)", "math.isnan(norm)"]),
    (UPDATE, "may be 0", [SCALE, "1.0 if clip is None else min(1.0, clip / norm)"]),
    (UPDATE, "still act", ["not math.isfinite(norm)", "not 0 < norm < math.inf"]),
    (MFU, "Attention is left out", [" + 6 * config.L * config.C * T", ""]),
    (MFU, "without its mask", ["+ 6 * config.L", "+ 12 * config.L"]),
    (MFU, "longest sequence", ["config.C * T", "config.C * config.P"]),
    (MFU, "a percentage", ["return flops", "return 100 * flops"]),
]

OTHER_RIGHT_ANSWERS = [
    (FORWARD, ['*written, a["x"], a["branch"]', '*written, a["branch"], a["x"]']),
    (BACKWARD, ['d["atty"]', 'd["ln"]']),
    (UPDATE, BY_HAND),
    (UPDATE, [SCALE, "1 if clip is None else min(1, clip / (norm + 1e-6))"]),
    (MFU, ["6 * N + 6 * config.L", "3 * 2 * N + 3 * 2 * config.L"]),
]
