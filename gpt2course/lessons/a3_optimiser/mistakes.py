"""Wrong and right answers to A3/08_optimiser."""

NORM, ROUND, ADAMW = "A3.sum_of_squares", "A3.stochastic_round", "A3.adamw"

MISTAKES = [
    (NORM, "stride is one block", ["gridDim.x * blockDim.x * 4", "blockDim.x * 4"]),
    (NORM, "the turns overlap", ["gridDim.x * blockDim.x * 4", "gridDim.x * blockDim.x"]),
    (NORM, "Use what `block_sum` returns", ["sum = block_sum(sum)", "block_sum(sum)"]),
    (NORM, "took a square root", ["= sum;", "= sqrtf(sum);"]),
    (NORM, "multiple of 4 floats", ["threadIdx.x) * 4", "threadIdx.x)"]),
    (
        NORM,
        "fetches",
        ["*reinterpret_cast<const float4*>(x + i)", "{x[i], x[i + 1], x[i + 2], x[i + 3]}"],
    ),
    (ROUND, "Use only 16 of its bits", ["(noise & 0xffff)", "noise"]),
    (ROUND, "masks the whole sum", ["(noise & 0xffff)", "noise & 0xffff"]),
    (ROUND, "moved down first", ["bits >> 16", "bits"]),
    (ROUND, "never changes the result", ["(noise & 0xffff)", "0x8000"]),
    (ROUND, "uniform over exactly", ["0xffff", "0x7fff"]),
    (ROUND, "before any arithmetic", ["if (!isfinite(x)) return __float2bfloat16(x);", ""]),
    (ROUND, "A cast converts a value", ["__ushort_as_bfloat16(bits", "__float2bfloat16(bits"]),
    (ADAMW, "without `grad_scale`", ["grad[i] * grad_scale", "grad[i]"]),
    (ADAMW, "ε inside", ["correction2) + eps)", "correction2 + eps))"]),
    (ADAMW, "`v` was never stored", ["v[i] = square;", ""]),
    (ADAMW, "place in the whole model", ["offset + i", "i"]),
    (ADAMW, "the wrong noise", ["offset + i", "offset"]),
    (ADAMW, "the nearest bf16", ["round_weight(p, offset + i, seed)", "real(p)"]),
]

OTHER_RIGHT_ANSWERS = [
    (
        NORM,
        [
            *("blockDim.x * 4", "blockDim.x", "threadIdx.x) * 4", "threadIdx.x)"),
            *("*reinterpret_cast<const float4*>(x + i)", "{x[i], 0, 0, 0}"),
        ],
    ),
    (ROUND, ["(noise & 0xffff)", "(noise >> 16)"]),
    (
        ROUND,
        [" + (noise & 0xffff)", "", "bits >> 16", "(bits >> 16) + (noise % 65536 < bits % 65536)"],
    ),
    (
        ADAMW,
        [" + weight_decay * p)", ")", "p -= lr", "p *= 1.0f - lr * weight_decay;\n    p -= lr"],
    ),
    (
        "A3.sum_of_squares",
        [
            "sum = block_sum(sum);",
            "__shared__ float slots[1024];\n"
            "    slots[threadIdx.x] = sum;\n"
            "    __syncthreads();\n"
            "    if (threadIdx.x > 0) return;\n"
            "    for (int t = 1; t < blockDim.x; t++) sum += slots[t];",
        ],
    ),
    (
        "A3.sum_of_squares",
        [
            "sum = block_sum(sum);",
            "__shared__ float of_warp[32];\n"
            "    sum = warp_sum(sum);\n"
            "    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;\n"
            "    __syncthreads();\n"
            "    for (int w = 1; w < 32; w++) sum += w < blockDim.x / 32 ? of_warp[w] : 0.0f;",
        ],
    ),
    ("A3.stochastic_round", ["!isfinite(x)", "(__float_as_uint(x) >> 23 & 0xff) == 0xff"]),
    (
        "A3.adamw",
        [
            "if (i >= n) return;",
            "for (; i < n; i += (size_t)gridDim.x * blockDim.x) {",
            "offset + i, seed);",
            "offset + i, seed); }",
        ],
    ),
    ("A3.adamw", ["beta1 * m[i] + (1.0f - beta1) * g", "fmaf(beta1, m[i] - g, g)"]),
]
