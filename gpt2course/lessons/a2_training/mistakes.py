"""Wrong and right answers to A2/03_training."""

BACKWARD, ADAMW, INIT = "A2.gpt2_backward", "A2.adamw_update", "A2.initialise"
REAL = "A2.gpt2_124M"

CLEAR = "dstream[...] = 0"
ENCODER = 'ops.encoder_backward(grads["wte"]'
CLASSIFIER = 'dln, grads["wte"], None'
MLP_RESIDUAL = "ops.residual_backward(dmiddle, dbranch, dout)"
ATTENTION_RESIDUAL = "ops.residual_backward(dx, dbranch, dmiddle)"
DONE = "ops.block_done(layer)"
FIRST_MEAN = "m[...] = beta1 * m + (1 - beta1) * grads"
DECAY = " + weight_decay * params)"
DRAW = "rng.normal(matrix.size, std=std)"
SHRINK = "math.sqrt(2 * config.L)"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (BACKWARD, "never cleared", [CLEAR, "pass"]),
    (BACKWARD, "NaN by 0", [CLEAR, "dstream *= 0"]),
    (BACKWARD, "the pass starts from", [CLEAR, "[d.fill(0) for d in dacts.values()]"]),
    (BACKWARD, "up to the caller", [CLEAR, f"{CLEAR}; [g.fill(0) for g in grads.values()]"]),
    (BACKWARD, "lacks the encoder's", [ENCODER, ENCODER + ".copy()"]),
    (BACKWARD, "lacks the classifier's", [CLASSIFIER, 'dln, grads["wte"].copy(), None']),
    (BACKWARD, "wiped out", [ENCODER, f'grads["wte"][...] = 0; {ENCODER}']),
    (BACKWARD, "out of order", ["reversed(range(", "list(range("]),
    (BACKWARD, "GELU's output", ['dgelu, a["fch"]', 'dgelu, a["fch_gelu"]']),
    (BACKWARD, '`acts["stream"][4]` as `x`', ['a["ln2_rstd"], middle', 'a["ln2_rstd"], x']),
    (BACKWARD, "as `mean`", ['a["ln1_mean"]', 'a["ln2_mean"]']),
    (BACKWARD, "own place in `grads`", ['g["attprojb"]', "None"]),
    (BACKWARD, "stream's gradient first", ["(dmiddle, dbranch, dout)", "(dbranch, dmiddle, dout)"]),
    (BACKWARD, "before anything has written", ['ops.gelu_backward(dfch, dgelu, a["fch"])', ""]),
    (BACKWARD, "`encoder_backward` is never called", [ENCODER, "# "]),
    (BACKWARD, "which slice of the stream", ["(dx, dbranch, dmiddle)", "(dx, dbranch, dout)"]),
    (
        BACKWARD,
        "through the branches only",
        [MLP_RESIDUAL, "dbranch[...] = dout", ATTENTION_RESIDUAL, "dbranch[...] = dmiddle"],
    ),
    (BACKWARD, "passed as None", [CLASSIFIER, 'dln, grads["wte"]']),
    (BACKWARD, "not in that dictionary", ['dacts["ln"]', 'dacts["lnf"]']),
    (BACKWARD, "wrong shape", ['a["ln2"], p["fcw"]', 'a["ln2"], params["fcw"]']),
    (BACKWARD, "changed its input", ["gelu_backward(dfch,", 'gelu_backward(a["fch"],']),
    (BACKWARD, "not use `ops`", [CLEAR, f"{CLEAR}; from gpt2lib import plain as ops"]),
    (BACKWARD, "after its last call", [DONE, "pass", MLP_RESIDUAL, f"{DONE}; {MLP_RESIDUAL}"]),
    (BACKWARD, "each block once", [DONE, f"{DONE}; {DONE}"]),
    (BACKWARD, "ruled out", [CLEAR, "from gpt2lib.cpu import GPT2"]),
    (REAL, "ruled out", [CLEAR, "from gpt2lib.cpu.model import GPT2"]),
    (ADAMW, "`m` is as it was", ["m[...] =", "m ="]),
    (ADAMW, "`params` is as it was", ["params -=", "params = params -"]),
    (ADAMW, "stored in `m`", ["m_hat = m /", "m_hat = m[...] = m /"]),
    (ADAMW, "no bias correction", [" / (1 - beta1**t)", "", " / (1 - beta2**t)", ""]),
    (ADAMW, "already counts from 1", ["**t", "**(t + 1)"]),
    (ADAMW, "inside the square root", ["(v_hat) + eps", "(v_hat + eps)"]),
    (ADAMW, "what ε is for", [" + eps)", ")"]),
    (ADAMW, "denominator's brackets", ["(np.sqrt(v_hat) + eps)", "np.sqrt(v_hat) + eps"]),
    (ADAMW, "square of the gradient", ["grads * grads", "grads"]),
    (ADAMW, "`np.sqrt` takes an array", ["np.sqrt", "math.sqrt"]),
    (ADAMW, "no weight decay", [DECAY, ")"]),
    (ADAMW, "not multiplied by the learning rate", [DECAY, ") + weight_decay * params"]),
    (ADAMW, "before this step", [DECAY, "); params *= 1 - lr * weight_decay"]),
    (ADAMW, "out of `m`", [FIRST_MEAN, f"grads = grads + weight_decay * params; {FIRST_MEAN}"]),
    (ADAMW, "ruled out", [FIRST_MEAN, "from gpt2lib.cpu.kernels import adamw_kernel"]),
    (INIT, "only changes the dictionary", ["tensor[...] =", "params[name] = 0 * tensor; _ ="]),
    (INIT, "padding rows are set to 0", ["[: config.V]", ""]),
    (
        INIT,
        "Draw V rows only",
        ["[: config.V]", "", "(matrix.shape)", '(matrix.shape); params["wte"][config.V :] = 0'],
    ),
    (INIT, "gains start at 1", [', "lnfw")', ")"]),
    (INIT, "not shrunk", [SHRINK, "1"]),
    (INIT, "matches √L", [SHRINK, "math.sqrt(config.L)"]),
    (INIT, "factor for the variance", [SHRINK, "(2 * config.L)"]),
    (
        INIT,
        "writes to the stream too",
        ['w"][layer], branch_std),\n        ]', 'w"][layer], 0.02)]'],
    ),
    (INIT, "seed 42", ["    branch_std =", "    rng = MT19937(42)\n    branch_std ="]),
    (INIT, "block by block", ["range(config.L)", "[slice(None)]"]),
    (INIT, "is the mean", ["std=std", "std"]),
    (INIT, "takes a count", ["matrix.size", "matrix.shape"]),
    (INIT, "returns a flat array", [".reshape(matrix.shape)", ""]),
    (INIT, "other random numbers", [DRAW, "np.random.default_rng(0).normal(0, std, matrix.size)"]),
]

OTHER_RIGHT_ANSWERS = [
    (BACKWARD, [DONE, "pass"]),
    (BACKWARD, [CLEAR, "dstream = np.zeros_like(stream)"]),
    (BACKWARD, ["(dfch, dgelu, a", "(dx=dfch, dout=dgelu, x=a"]),
    (
        BACKWARD,
        [CLEAR, "dstream[-1] = 0"]
        + [MLP_RESIDUAL, "dmiddle[...] = dbranch[...] = dout"]
        + [ATTENTION_RESIDUAL, "dx[...] = dbranch[...] = dmiddle"],
    ),
    (ADAMW, [FIRST_MEAN, "m += (1 - beta1) * (grads - m)"]),
    (ADAMW, [DECAY, ")", "params -=", "params *= 1 - lr * weight_decay; params -="]),
    (INIT, [DRAW, "(std * rng.normal(matrix.size))"]),
]
