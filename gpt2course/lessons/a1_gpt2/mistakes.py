"""Wrong and right answers to A1/04_gpt2."""

LOSS, SHAPES, VIEWS = "A1.crossentropy_forward", "A1.parameter_shapes", "A1.named_views"
FORWARD, REAL = "A1.gpt2_forward", "A1.gpt2_124M"

THE_LOSS, THE_MAXIMUM = "np.log(total) - shifted[b, t, targets]", "real.max(axis=-1, keepdims=True)"
FIRST_LINE = "stream, branch = acts"
BY_RULE = """L, C = config.L, config.C
    shapes = {"wte": (config.Vp, C), "wpe": (config.P, C)}
    sizes = [(C,), (3 * C, C), (C, C), (C,), (4 * C, C), (C, 4 * C)]
    for name, size in zip(["ln1", "qkv", "attproj", "ln2", "fc", "fcproj"], sizes):
        shapes |= {name + "w": (L, *size), name + "b": (L, size[0])}
    return shapes | {"lnfw": (C,), "lnfb": (C,)}"""

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (LOSS, "padding took part", ["real = logits[..., :V]", "V = logits.shape[-1]; real = logits"]),
    (LOSS, "must be set to 0", ["probs[..., V:] = 0", "pass"]),
    (LOSS, "exp overflowed", [THE_MAXIMUM, "0"]),
    (LOSS, "taken from the padding", ["real.max(", "logits.max("]),
    (LOSS, "Each position needs its own", [THE_MAXIMUM, "real.max()"]),
    (LOSS, "from the logits", [THE_LOSS, "-np.log(probs[b, t, targets])"]),
    (LOSS, "from the logits", [THE_LOSS, "-np.log(probs[b, t, targets] + 1e-30)"]),
    (LOSS, "sign is wrong", [THE_LOSS, f"-({THE_LOSS})"]),
    (LOSS, "mean loss", [THE_LOSS, f"({THE_LOSS}).mean()"]),
    (LOSS, "not in the other", ["shifted[b,", "real[b,"]),
    (LOSS, "an index array for every axis", ["shifted[b, t,", "shifted[...,"]),
    (SHAPES, "it has Vp rows", ["config.Vp", "config.V"]),
    (SHAPES, "(outputs, inputs)", ["(L, 4 * C, C)", "(L, C, 4 * C)"]),
    (SHAPES, "first axis is the layer", ['"ln2w": (L, C)', '"ln2w": (C,)']),
    (SHAPES, "for each output", ['"fcprojb": (L, C)', '"fcprojb": (L, 4 * C)']),
    (SHAPES, "needs a comma", ["(C,)", "(C)"]),
    (SHAPES, "order is not", ['"ln1w"', '"_"', '"ln1b"', '"ln1w"', '"_"', '"ln1b"']),
    (VIEWS, "starts at 0", ["start = end", "pass"]),
    (VIEWS, "sum of all before it", ["start = end", "start = end - start"]),
    (VIEWS, "It is a copy", [".reshape(shape)", ".reshape(shape).copy()"]),
    (VIEWS, "not given its shape", [".reshape(shape)", ""]),
    (VIEWS, "product of its shape", ["math.prod", "sum"]),
    (FORWARD, "starts from slice 2l", ["2 * layer : 2 * layer + 3", "layer : layer + 3"]),
    (FORWARD, "number of blocks", ['len(params["ln1w"])', "12"]),
    (FORWARD, "first block's weights", ["(params, layer)", "(params, 0)"]),
    (FORWARD, "keeps its own activations", ["(acts, layer)", "(acts, 0)"]),
    (FORWARD, "Add it to the stream itself", ["(middle, x,", '(middle, a["ln1"],']),
    (FORWARD, "loses what attention added", ["(out, middle,", "(out, x,"]),
    (FORWARD, "before attention was added", ['middle, p["ln2w"]', 'x, p["ln2w"]']),
    (FORWARD, "from before GELU", ['branch, a["fch_gelu"]', 'branch, a["fch"]']),
    (FORWARD, "bias was left out", ['p["qkvb"]', "None"]),
    (FORWARD, "wrong order", ["(lnf, mean, rstd,", "(lnf, rstd, mean,"]),
    (FORWARD, "read the stream itself", ['"], lnf,', '"], stream[-1],']),
    (FORWARD, "no bias", [", None)", ")"]),
    (FORWARD, "assign nothing", ['(acts["logits"],', '(acts["logits"].copy(),']),
    (FORWARD, "swap in faster ones", ["ops.gelu", "plain.gelu"]),
    (FORWARD, "ruled out", [FIRST_LINE, f"from gpt2lib.cpu import GPT2; {FIRST_LINE}"]),
    (FORWARD, "ruled out", [FIRST_LINE, f"from gpt2lib.cpu.model import GPT2; {FIRST_LINE}"]),
    (REAL, "ruled out", [FIRST_LINE, f"from gpt2lib.cpu.generation import prefill; {FIRST_LINE}"]),
    (FORWARD, "through `ops`", ["ops.gelu", "gelu"]),
    (FORWARD, "GELU overwrote", ['gelu_forward(a["fch_gelu"]', 'gelu_forward(a["fch"]']),
    (FORWARD, "last block's input", ["stream[-1]", "stream[-3]"]),
]

OTHER_RIGHT_ANSWERS = [
    (LOSS, [THE_LOSS, "np.log(total) + real.max(axis=-1) - real[b, t, targets]"]),
    (LOSS, [THE_MAXIMUM, "np.logaddexp.reduce(real, axis=-1, keepdims=True)"]),
    (LOSS, ["logits[..., :V]", "logits[..., :V].astype(np.float64)"]),
    (SHAPES, ["L, C = config.L, config.C", BY_RULE]),
    (VIEWS, ["flat[start:end].reshape(shape)", "np.ndarray(shape, flat.dtype, flat[start:])"]),
    (FORWARD, ["ops.residual_forward(out, middle, branch)", "out[...] = middle + branch"]),
    (FORWARD, ['acts["branch"]', 'np.empty_like(acts["lnf"])']),
]
