"""Wrong and right answers to A3/03_matmul."""

NAIVE, TILED, BIAS = "A3.matmul_naive", "A3.matmul_tiled", "A3.bias_backward"

MISTAKES = [
    (NAIVE, "reads `weight` as (K, N)", ["weight[column * K + k]", "weight[k * N + column]"]),
    (NAIVE, "`bias` is null", ["bias ? float(bias[column]) : 0.0f", "float(bias[column])"]),
    (NAIVE, "indexed by the row", ["bias[column]", "bias[row]"]),
    (NAIVE, "overhangs both edges", ["row >= M || column", "row >= M && column"]),
    (NAIVE, "wrong in bf16", ["float sum", "real sum", "sum += ", "sum = float(sum) + "]),
    (TILED, "two barriers", ["__syncthreads();\n    }", "}"]),
    (TILED, "partly filled tile", ["start < K", "start + TILE <= K"]),
    (TILED, "a row of `b_tile`", ["b_tile[k][threadIdx.x]", "b_tile[threadIdx.x][k]"]),
    (TILED, "that matrix's macro", ["b, B_TRANSPOSED,", "b, false,"]),
    (
        TILED,
        "even one with no output",
        ["for (int start", "if (left + threadIdx.x >= N) return;\n    for (int start"],
    ),
    (BIAS, "stop at row N", ["min(first + each, N)", "first + each"]),
    (BIAS, "went on to row N", ["min(first + each, N)", "N"]),
    (BIAS, "last row alone", ["sum[k] +=", "sum[k] ="]),
    (BIAS, "PACK is 8", ["k < PACK", "k < 4"]),
    (BIAS, "its own row of `partials`", ["(size_t)blockIdx.y * C + column", "column"]),
    (NAIVE, "row 0 of `x`", ["x[row * K + k]", "x[row, k]"]),
    (NAIVE, "row 0 of `weight`", ["weight[column * K + k]", "weight[column, k]"]),
    (NAIVE, "one flat index", ["out[row * N + column]", "out[row, column]"]),
    (NAIVE, "before it is set", ["sum = bias ? float(bias[column]) : 0.0f", "sum"]),
    (TILED, "A's tile never moves", ["top, start", "top, left"]),
    (TILED, "B's tile never moves", ["start, left", "top, left"]),
    (TILED, "Neither tile moves", ["top, start", "top, left", "start, left", "top, left"]),
    (BIAS, "before it is set", ["Pack sum = {};", "Pack sum;"]),
]

OTHER_RIGHT_ANSWERS = [
    (NAIVE, ["int k = 0; k < K; k++", "int k = K - 1; k >= 0; k--"]),
    (
        TILED,
        ["__syncthreads();\n    }", "}", "load_tile(a_tile", "__syncthreads(); load_tile(a_tile"],
    ),
    (BIAS, ["int row = first; row < last; row++", "int row = last - 1; row >= first; row--"]),
    (
        "A3.matmul_naive",
        [
            "bias ? float(bias[column]) : 0.0f",
            "0.0f",
            "real(sum)",
            "real(bias ? sum + float(bias[column]) : sum)",
        ],
    ),
    (
        "A3.matmul_naive",
        [
            "if (row >= M || column >= N) return;",
            "bool inside = row < M && column < N;",
            "bias ?",
            "inside && bias ?",
            "k < K;",
            "inside && k < K;",
            "out[row * N",
            "if (inside) out[row * N",
        ],
    ),
    ("A3.matmul_tiled", ["k < TILE; k++) sum", "k < TILE; k++) if (start + k < K) sum"]),
    (
        "A3.matmul_tiled",
        [
            "__shared__ SharedTile a_tile, b_tile;",
            "__shared__ SharedTile tiles[2][2];",
            "load_tile(a_tile",
            "auto &a_tile = tiles[start / TILE % 2][0], &b_tile = tiles[start / TILE % 2][1];\n"
            "        load_tile(a_tile",
            "__syncthreads();\n    }",
            "}",
        ],
    ),
    (
        "A3.bias_backward",
        ["row < last; row++) {", "row < first + each; row++) {\n        if (row >= last) break;"],
    ),
    (
        "A3.bias_backward",
        [
            "if (column >= C) return;",
            "for (; column < C; column += gridDim.x * blockDim.x * PACK) {",
            "column, sum);",
            "column, sum); }",
        ],
    ),
]
