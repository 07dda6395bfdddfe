"""Wrong and right answers to A1/03_attention."""

SOFTMAX, ATTENTION = "A1.softmax", "A1.attention_forward"
SPLIT, MERGE = "A1.split_heads", "A1.merge_heads"

MAXIMUM, TOTAL = "x.max(axis=-1, keepdims=True)", "exponentials.sum(axis=-1, keepdims=True)"
MOVE = ".transpose(0, 2, 1, 3)"
SCALE, MASKED = "math.sqrt(q.shape[-1])", "np.where(visible, scores, -np.inf)"
WEIGHTS = f"att[...] = softmax({MASKED})"
BY_ROW = "for t in range(T): att[:, :, t, : t + 1] = softmax(scores[:, :, t, : t + 1])"
THIRDS = "(split_heads(part, NH) for part in np.split(qkv, 3, axis=-1))"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (SOFTMAX, "overflows", [MAXIMUM, "0"]),
    (SOFTMAX, "its own maximum", [MAXIMUM, "x.max()"]),
    (SOFTMAX, "only the row's maximum", ["x.max(", "x.mean("]),
    (SOFTMAX, "last axis of length 1", [", keepdims=True", ""]),
    (SOFTMAX, "another axis", ["axis=-1", "axis=1"]),
    (SOFTMAX, "whole array sums to 1", [TOTAL, "exponentials.sum()"]),
    (SOFTMAX, "not in the total", ["exponentials.sum", "np.exp(x).sum"]),
    (SOFTMAX, "keep the dtype", ["np.exp(x -", "np.exp(x.astype(float) -"]),
    (SOFTMAX, "changed its input x", ["exponentials = ", f"x -= {MAXIMUM}; exponentials = "]),
    (SOFTMAX, "ruled out", ["return ", "from scipy.special import softmax as s; return s(x) #"]),
    (SPLIT, "bare reshape", [MOVE, "", "(B, T, NH,", "(B, NH, T,"]),
    (SPLIT, "still comes after T", [MOVE, ""]),
    (SPLIT, "every NH-th channel", ["NH, C // NH)", "C // NH, NH)", "0, 2, 1, 3", "0, 3, 1, 2"]),
    (SPLIT, "must be an integer", ["C // NH", "C / NH"]),
    (SPLIT, "returns its result", ["return ", "x = "]),
    (MERGE, "bare reshape", [MOVE, ""]),
    (MERGE, "interleaved", ["0, 2, 1, 3", "0, 2, 3, 1"]),
    (MERGE, "were not joined", [".reshape(B, T, NH * HS)", ""]),
    (ATTENTION, "not divided by √HS", [SCALE, "1"]),
    (ATTENTION, "divided by √C", [SCALE, "math.sqrt(out.shape[-1])"]),
    (ATTENTION, "not by its square root", [SCALE, "q.shape[-1]"]),
    (ATTENTION, "no mask", [MASKED, "scores"]),
    (ATTENTION, "hides the past", ["where(visible", "where(visible.T"]),
    (ATTENTION, "shows the future", ["where(visible", "where(~visible"]),
    (ATTENTION, "see the next token", ["np.tri(T,", "np.tri(T, k=1,"]),
    (ATTENTION, "hides the diagonal", ["np.tri(T,", "np.tri(T, k=-1,"]),
    (ATTENTION, "set to 0", [MASKED, "scores * visible"]),
    (ATTENTION, "multiplied by infinity", [MASKED, "scores - ~visible * np.inf"]),
    (ATTENTION, "after the softmax", [WEIGHTS, "att[...] = softmax(scores) * visible"]),
    (ATTENTION, "left unwritten", [WEIGHTS, BY_ROW]),
    (ATTENTION, "overflow", [WEIGHTS, f"e = np.exp({MASKED}); att[:] = e / e.sum(-1)[..., None]"]),
    (ATTENTION, "are exchanged", ["q @ k.", "k @ q."]),
    (ATTENTION, "reverses all four", ["k.swapaxes(-1, -2)", "k.T"]),
    (ATTENTION, "heads first", [THIRDS, "np.split(split_heads(qkv, NH), 3, axis=-1)"]),
    (ATTENTION, "split by a bare", ["split_heads(part, NH)", "part.reshape(len(qkv), NH, T, -1)"]),
    (ATTENTION, "merged by a bare", ["merge_heads(att @ v)", "(att @ v).reshape(out.shape)"]),
    (ATTENTION, "blends the keys", ["att @ v", "att @ k"]),
    (SOFTMAX, "than the maximum", ["sum(axis=-1", "sum(axis=1"]),
    (SPLIT, "must be an integer", ["return ", "return x[..., : C / NH] #"]),
    (MERGE, "takes all the axes", ["0, 2, 1, 3", "1, 2"]),
    (ATTENTION, "takes all the axes", ["k.swapaxes", "k.transpose"]),
    (ATTENTION, "cuts the first axis", ["3, axis=-1", "3"]),
    (ATTENTION, "hidden with +inf", ["-np.inf", "np.inf"]),
    (ATTENTION, "divided by √NH", [SCALE, "math.sqrt(NH)"]),
]

OTHER_RIGHT_ANSWERS = [
    (SOFTMAX, [MAXIMUM, "np.logaddexp.reduce(x, axis=-1, keepdims=True)"]),
    (SPLIT, ["return ", "return np.stack(np.split(x, NH, axis=2), axis=1) #"]),
    (MERGE, ["return ", "return np.concatenate([x[:, h] for h in range(NH)], axis=2) #"]),
    (ATTENTION, ["-np.inf", "-1e9"]),
    (ATTENTION, [WEIGHTS, f"att[...] = 0\n    {BY_ROW}"]),
    (ATTENTION, ["q @ k.swapaxes(-1, -2)", "np.einsum('bhti,bhsi->bhts', q, k)"]),
]
