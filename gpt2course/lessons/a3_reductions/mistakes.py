"""Wrong and right answers to A3/02_reductions."""

WARP, BLOCK, NORMALISE = "A3.warp_sum", "A3.block_sum", "A3.normalise"
FUSED, BACKWARD = "A3.residual_layernorm_forward", "A3.layernorm_backward"

READ_SLOTS = "x = lane < blockDim.x / 32 ? of_warp[lane] : 0.0f;"
SQUARES = "block_sum(has_channels(C) ? squares : 0.0f) / C"
GAINS = "Pack w = load_row(weight, 0, C), b = load_row(bias, 0, C);"
EACH_ROW = "for (int row = blockIdx.x; row < N; row += gridDim.x) {"
TREE = """__shared__ float slots[1024];
    slots[threadIdx.x] = x;
    for (int half = 512; half > 0; half /= 2) {
        __syncthreads();
        int other = threadIdx.x + half;
        if (threadIdx.x < half && other < blockDim.x) slots[threadIdx.x] += slots[other];
    }
    __syncthreads();
    x = slots[0];
    __syncthreads();
    return x;
    __shared__ float of_warp"""

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (WARP, "Only lane 0", ["x += __shfl_xor_sync", "x += __shfl_down_sync"]),
    (WARP, "distance 1 is missing", ["distance > 0", "distance > 1"]),
    (WARP, "twice the sum", ["distance = 16", "distance = 32"]),
    (WARP, "never add them", ["x += __shfl", "x = __shfl"]),
    (BLOCK, "Within one call", ["= x;\n    __syncthreads();", "= x;"]),
    (BLOCK, "two in a row", ["__syncthreads();\n    return", "return"]),
    (BLOCK, "rubbish, not zeros", [READ_SLOTS, "x = of_warp[lane];"]),
    (BLOCK, "Only the first warp", ["x = lane <", "x = threadIdx.x <"]),
    (
        BLOCK,
        "reach each barrier",
        ["of_warp[warp] = x;", "{ of_warp[warp] = x; __syncthreads(); }"],
    ),
    (NORMALISE, "(0 − mean)²", ["has_channels(C) ? squares : 0.0f", "squares"]),
    (NORMALISE, "could hold", ["block_sum(sum) / C", "block_sum(sum) / (blockDim.x * PACK)"]),
    (NORMALISE, "first warp's channels", ["block_sum(sum)", "warp_sum(sum)"]),
    (NORMALISE, "must still call", ["float sum =", "if (!has_channels(C)) return x; float sum ="]),
    (NORMALISE, "leaving ε out", [" + EPS", ""]),
    (FUSED, "before it was rounded", ["float(real(total[k] + added[k]))", "total[k] + added[k]"]),
    (FUSED, "fewer blocks than rows", ["row += gridDim.x", "row += N"]),
    (FUSED, "its own place", ["mean + row, rstd + row", "mean, rstd"]),
    (FUSED, "must still call", [GAINS, f"if (!has_channels(C)) return; {GAINS}"]),
    (
        FUSED,
        "read back",
        ["normalise(total,", "normalise((__syncthreads(), load_row(sum, row, C)),"],
    ),
    (BACKWARD, "overwrites dx", ["total[k] += scale", "total[k] = scale"]),
    (BACKWARD, "through the variance", [" - norm[k] * along", ""]),
    (BACKWARD, "not divided by C", ["(sum) / C", "(sum)", "(along) / C", "(along)"]),
    (BACKWARD, "first block sum was not", ["(sum) / C", "(sum)"]),
    (BACKWARD, "the one with n in it", ["(along) / C", "(along)"]),
    (BACKWARD, "last row", ["dweight[k] +=", "dweight[k] ="]),
    (BACKWARD, "before the gains", ["dbias[k] += dy[k]", "dbias[k] += dy[k] * w[k]"]),
    (WARP, "eight f's", ["0xffffffff, x, distance", "0xfffffff, x, distance"]),
    (WARP, "distance halves", ["distance /= 2", "distance--"]),
    (
        WARP,
        "distance doubles",
        ["= 16; distance > 0; distance /= 2", "= 1; distance < 32; distance++"],
    ),
    (BLOCK, "not __shared__", ["__shared__ float", "float"]),
    (BLOCK, "`=` assigns", ["lane == 0", "lane = 0"]),
    (NORMALISE, "Every mean is 0", ["block_sum(sum) / C", "1 / C * block_sum(sum)"]),
    (NORMALISE, "variance came out as 0", [SQUARES, "1 / C * block_sum(squares)"]),
    (NORMALISE, "before it is set", ["squares = 0.0f", "squares"]),
    (
        BACKWARD,
        "`1 / C` is 0",
        ["(sum) / C", "(sum) * (1 / C)", "(along) / C", "(along) * (1 / C)"],
    ),
    (BACKWARD, "only its own part", ["block_sum(sum)", "sum", "block_sum(along)", "along"]),
    (BACKWARD, "before it is set", ["sum = 0.0f", "sum"]),
]

OTHER_RIGHT_ANSWERS = [
    (BLOCK, ["__shared__ float of_warp", TREE]),
    (
        WARP,
        [
            "distance = 16; distance > 0; distance /= 2",
            "distance = 1; distance < 32; distance *= 2",
        ],
    ),
    (WARP, ["x += __shfl_xor", "x += __shfl_down", "return x", "return __shfl_sync(~0u, x, 0)"]),
    (
        BLOCK,
        [
            READ_SLOTS,
            "x = 0.0f; for (int w = 0; w < blockDim.x / 32; w++) x += of_warp[w];",
            "return warp_sum(x)",
            "return x",
        ],
    ),
    (
        BLOCK,
        ["__syncthreads();\n    return", "return", "if (lane ==", "__syncthreads(); if (lane =="],
    ),
    (
        NORMALISE,
        [
            "(x[k] - centre) * (x[k] - centre)",
            "x[k] * x[k]",
            SQUARES,
            "block_sum(squares) / C - centre * centre",
        ],
    ),
    (NORMALISE, ["threadIdx.x == 0", "true"]),
    (FUSED, [GAINS, "", EACH_ROW, EACH_ROW + GAINS]),
    (
        BACKWARD,
        [
            "scale * (dy[k] - sum - norm[k] * along)",
            "scale * dy[k] - scale * (sum + norm[k] * along)",
        ],
    ),
    (
        "A3.warp_sum",
        [
            "x += __shfl_xor_sync(0xffffffff, x, distance);",
            "x += __shfl_sync(0xffffffff, x, threadIdx.x % 32 ^ distance);",
        ],
    ),
    (
        "A3.block_sum",
        [
            "x = lane < blockDim.x / 32 ? of_warp[lane] : 0.0f;",
            "x = 0.0f;\n    for (int w = 0; w < 32; w++) if (w < blockDim.x / 32) x += of_warp[w];",
            "return warp_sum(x)",
            "return x",
        ],
    ),
    (
        "A3.block_sum",
        [
            "x = lane < blockDim.x / 32 ? of_warp[lane] : 0.0f;",
            "__shared__ float total;\n"
            "    if (warp == 0) x = warp_sum(lane < blockDim.x / 32 ? of_warp[lane] : 0.0f);\n"
            "    if (threadIdx.x == 0) total = x;",
            "return warp_sum(x)",
            "return total",
        ],
    ),
    (
        "A3.block_sum",
        [
            "x = lane < blockDim.x / 32 ? of_warp[lane] : 0.0f;",
            "float4 four = reinterpret_cast<float4*>(of_warp)[lane / 4];\n"
            "    x = lane % 4 == 0 ? four.x : lane % 4 == 1 ? four.y : "
            "lane % 4 == 2 ? four.z : four.w;\n"
            "    if (lane >= blockDim.x / 32) x = 0.0f;",
            "__shared__ float",
            "__shared__ __align__(16) float",
        ],
    ),
    (
        "A3.normalise",
        ["threadIdx.x == 0", "threadIdx.x == blockDim.x - 1", "rsqrtf(", "1.0f / sqrtf("],
    ),
    (
        "A3.normalise",
        [
            "k < PACK; k++) squares",
            "k < PACK && has_channels(C); k++) squares",
            "has_channels(C) ? squares : 0.0f",
            "squares",
        ],
    ),
    (
        "A3.residual_layernorm_forward",
        [
            "int row = blockIdx.x; row < N; row += gridDim.x",
            "int row = N - 1 - blockIdx.x; row >= 0; row -= gridDim.x",
        ],
    ),
    (
        "A3.residual_layernorm_forward",
        ["; row < N; row += gridDim.x) {", ";; row += gridDim.x) {\n        if (row >= N) return;"],
    ),
    (
        "A3.layernorm_backward",
        [
            "float centre = mean[row], scale = rstd[row],",
            "__shared__ float2 both;\n"
            "        if (threadIdx.x == 0) both = make_float2(mean[row], rstd[row]);\n"
            "        __syncthreads();\n"
            "        float centre = both.x, scale = both.y,",
        ],
    ),
    (
        "A3.layernorm_backward",
        [
            "if (!has_channels(C)) return;",
            "if (has_channels(C)) {",
            "mine, dbias);",
            "mine, dbias); }",
        ],
    ),
]
