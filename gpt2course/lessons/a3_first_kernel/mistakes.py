"""Wrong and right answers to A3/01_first_kernel."""

RESIDUAL, GELU, PACK = "A3.residual_forward", "A3.gelu", "A3.pack"
FORWARD, BACKWARD = "A3.gelu_forward", "A3.gelu_backward"

INDEX = "(size_t)blockIdx.x * blockDim.x + threadIdx.x"
GUARD = "if (i >= n) return;"
VALUE = "__fdividef(x, 1.0f + __expf(-2.0f * u))"
GATE = "__fdividef(1.0f, 1.0f + __expf(-2.0f * u))"
LOAD = "int4 bits = *reinterpret_cast<const int4*>(from);"
STORE = "*reinterpret_cast<int4*>(to) = bits;"
SLOPES = "for (int k = 0; k < PACK; k++) gradient[k] *= gelu_slope(input[k]);"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (RESIDUAL, "starts again in each block", [INDEX, "threadIdx.x"]),
    (RESIDUAL, "starts again in each block", ["blockDim.x +", "gridDim.x +"]),
    (RESIDUAL, "Look at your guard", ["i >= n", "i > n"]),
    (RESIDUAL, "The grid is the loop", [GUARD, "for (i = 0; i < n; i++)"]),
    (RESIDUAL, "not add to it", ["out[i] = real(", "out[i] = real(float(out[i]) + "]),
    (GELU, "`1 / 2` is 0", [VALUE, "1 / 2 * x * (1.0f + tanhf(u))"]),
    (GELU, "computes in double", [VALUE, "0.5 * x * (1.0 + tanhf(u))"]),
    (GELU, "overflows to infinity", [GATE, "expf(2.0f * u) / (1.0f + expf(2.0f * u))"]),
    (GELU, "the 3 is missing", ["3.0f * GELU_CUBIC", "GELU_CUBIC"]),
    (GELU, "the 2 is missing", ["* 2.0f * du", "* du"]),
    (PACK, "narrow pieces", [LOAD, "int4 bits; memcpy(&bits, from, 16);"]),
    (PACK, "narrow pieces", [STORE, "for (int k = 0; k < PACK; k++) to[k] = stored[k];"]),
    (PACK, "not for bf16", ["memcpy(&bits, stored,", "memcpy(&bits, pack.values,"]),
    (PACK, "not in elements", ["&bits, sizeof(bits))", "&bits, PACK)"]),
    (PACK, "destination first", ["memcpy(stored, &bits,", "memcpy(&bits, stored,"]),
    (FORWARD, "middle of another", [") * PACK;", ");"]),
    (FORWARD, "multiply all of that", [f"({INDEX}) * PACK", f"{INDEX} * PACK"]),
    (FORWARD, "in bf16 it has 8", ["k < PACK", "k < 4"]),
    (FORWARD, "one less than the length", ["k < PACK", "k <= PACK"]),
    (FORWARD, "`x` unchanged", ["pack[k] = gelu(", "gelu("]),
    (FORWARD, "Go through `load_pack`", ["gelu(pack[k])", "gelu(float(x[i + k]))"]),
    (BACKWARD, "the slope alone", ["gradient[k] *=", "gradient[k] ="]),
    (BACKWARD, "should by its slope", ["gelu_slope(", "gelu("]),
    (BACKWARD, "`x` is never used", ["gelu_slope(input[k])", "gelu_slope(gradient[k])"]),
    (BACKWARD, "Look at your guard", [GUARD, ""]),
    (
        BACKWARD,
        "should be overwritten",
        [SLOPES, SLOPES + " for (int k = 0; k < PACK; k++) gradient[k] += float(dx[i + k]);"],
    ),
    (
        BACKWARD,
        "Read before you write",
        [
            SLOPES,
            "for (int k = 0; k < PACK; k++) { dx[i + k] = real(gelu_slope(input[k])); "
            "gradient[k] = float(dx[i + k]) * float(dout[i + k]); }",
        ],
    ),
    (PACK, "`return` its pack", ["return pack;", ""]),
    (
        BACKWARD,
        "before it is set",
        ["gradient[k] *= gelu_slope(input[k]);", "{ float d; gradient[k] *= d + input[k]; }"],
    ),
]

OTHER_RIGHT_ANSWERS = [
    (RESIDUAL, [GUARD, "for (; i < n; i += (size_t)gridDim.x * blockDim.x)"]),
    (RESIDUAL, ["real(float(a[i]) + float(b[i]))", "a[i] + b[i]"]),
    (GELU, [VALUE, "0.5f * x * (1 + tanhf(u))", GATE, "0.5f * (1 + tanhf(u))"]),
    (GELU, ["x * x * x", "powf(x, 3.0f)", GATE, "1 / (1 + expf(-2 * u))"]),
    (PACK, ["int4", "float4"]),
    (PACK, ["float(stored[k])", "float(reinterpret_cast<real*>(&bits)[k])"]),
    (FORWARD, [GUARD, "if (i + PACK > n) return;", "x + i", "&x[i]"]),
    (
        BACKWARD,
        ["gradient[k] *= gelu_slope(input[k])", "gradient[k] = gelu_slope(input[k]) * gradient[k]"],
    ),
    (
        "A3.residual_forward",
        [
            "if (i >= n) return;",
            "",
            "out[i] = real(",
            "if (i < n) out[i] = real(",
            "float(a[i])",
            "float(__ldg(a + i))",
        ],
    ),
    (
        "A3.residual_forward",
        [
            "if (i >= n) return;",
            "__shared__ real staged[1024];\n"
            "    if (i < n) staged[threadIdx.x] = b[i];\n"
            "    __syncthreads();\n"
            "    if (i >= n) return;",
            "float(b[i])",
            "float(staged[threadIdx.x])",
        ],
    ),
    (
        "A3.gelu",
        [
            "__fdividef(x, 1.0f + __expf(-2.0f * u))",
            "u < -20.0f ? 0.0f : x / (1.0f + exp2f(-2.88539008f * u))",
        ],
    ),
    (
        "A3.pack",
        [
            "memcpy(stored, &bits, sizeof(bits));",
            "union { int4 whole; unsigned char bytes[16]; } both = {bits};\n"
            "    memcpy(stored, both.bytes, 16);",
        ],
    ),
    (
        "A3.pack",
        [
            "real stored[PACK];\n    for",
            "alignas(16) real stored[PACK];\n    for",
            "memcpy(&bits, stored, sizeof(bits));",
            "bits = *reinterpret_cast<int4*>(stored);",
        ],
    ),
    (
        "A3.gelu_forward",
        [
            "if (i >= n) return;",
            "for (; i < n; i += (size_t)gridDim.x * blockDim.x * PACK) {",
            "i, pack);",
            "i, pack); }",
        ],
    ),
    (
        "A3.gelu_forward",
        [
            "if (i >= n) return;",
            "Pack pack = {};",
            "Pack pack = load_pack",
            "if (i < n) pack = load_pack",
            "store_pack(",
            "if (i < n) store_pack(",
        ],
    ),
    (
        "A3.gelu_backward",
        ["if (i >= n) return;", "if (i < n) {", "i, gradient);", "i, gradient); }"],
    ),
    (
        "A3.gelu_backward",
        [
            "gradient[k] *= gelu_slope(input[k])",
            "input[k] = gradient[k] * gelu_slope(input[k])",
            "i, gradient)",
            "i, input)",
        ],
    ),
]
