"""Wrong and right answers to A1/02_mlp."""

MATMUL, GELU, RESIDUAL = "A1.matmul_forward", "A1.gelu_forward", "A1.residual_forward"

PRODUCT = "rows @ weight.T"
GATE = "(1 + np.tanh(inner))"
BY_ELEMENT = (
    "np.array([[sum(row[c] * w[c] for c in range(len(w))) for w in weight] for row in rows])"
)

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (MATMUL, "outputs first", ["weight.T", "weight"]),
    (MATMUL, "outputs first", [PRODUCT, "np.dot(rows, weight)"]),
    (MATMUL, "has to be transposed", ["weight.T", "weight.reshape(x.shape[-1], -1)"]),
    (MATMUL, "even when square", ["weight.T", "(weight if len(weight) == len(x.T) else weight.T)"]),
    (MATMUL, "without being transposed", [PRODUCT, "weight @ rows.T"]),
    (MATMUL, "part them again", [".reshape(out.shape)", ""]),
    (MATMUL, "`bias` was not added", ["out += bias", "pass"]),
    (MATMUL, "only the bias", ["out += bias", "out[...] = bias"]),
    (MATMUL, "may be None", ["if bias is not None", "if True"]),
    (MATMUL, "may be None", ["if bias is not None", "if True", "+= bias", "[...] = out + bias"]),
    (MATMUL, "neither true nor false", ["if bias is not None", "if bias"]),
    (MATMUL, "too much memory", [PRODUCT, "(rows[:, None] * weight).sum(-1)"]),
    (MATMUL, "correct, but too slow", [PRODUCT, BY_ELEMENT]),
    (GELU, "the erf form", ["np.tanh(inner)", "np.vectorize(math.erf)(x / math.sqrt(2))"]),
    (GELU, "the sigmoid form", [f"0.5 * x * {GATE}", "x / (1 + np.exp(-1.702 * x))"]),
    (GELU, "the gate alone", ["0.5 * x *", "0.5 *"]),
    (GELU, "should be cubed", ["x * x * x", "x * x"]),
    (GELU, "the cubic term too", ["GELU_SCALE * (x +", "(GELU_SCALE * x +"]),
    (GELU, "exclusive or", ["x * x * x", "(x ^ 3)"]),
    (GELU, "take one number", ["np.tanh", "math.tanh"]),
    (GELU, "overflows", ["np.tanh(inner)", "np.sinh(inner) / np.cosh(inner)"]),
    (GELU, "`x` itself", [f"0.5 * x * {GATE}", f"{GATE}; out *= 0.5 * x"]),
    (RESIDUAL, "replaced the stream", ["a + b", "b"]),
    (RESIDUAL, "a difference", ["a + b", "a - b"]),
    (RESIDUAL, "changed its input a", ["out[...] = a + b", "a += b; out[...] = a"]),
    (RESIDUAL, "only points the name", ["out[...] =", "out ="]),
    (MATMUL, "on both paths", ["rows = ", "if bias is None: return\n    rows = "]),
]

OTHER_RIGHT_ANSWERS = [
    (MATMUL, [PRODUCT, "x @ weight.T"]),
    (MATMUL, [PRODUCT, "np.einsum('btc,oc->bto', x, weight, optimize=True)"]),
    (MATMUL, [PRODUCT, "rows.astype(float) @ weight.astype(float).T"]),
    (GELU, ["x * x * x", "x**3"]),
    (GELU, [f"0.5 * x * {GATE}", "x / (1 + np.exp(-2 * inner))"]),
    (RESIDUAL, ["out[...] = a + b", "np.add(a, b, out=out)"]),
]
