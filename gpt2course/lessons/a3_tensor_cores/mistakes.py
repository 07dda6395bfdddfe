"""Wrong and right answers to A3/04_tensor_cores."""

TILES, CALL = "A3.multiply_tiles", "A3.cublaslt_call"
PRODUCT = "mma(sums[i][j], from_a[i], from_b[j]);"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (TILES, "`top` was left out", ["(a, top + 16 * i", "(a, 16 * i"]),
    (TILES, "loaded as a left operand", ["= load_right(", "= load_left("]),
    (TILES, "wrong way round", ["from_a[i], from_b[j]", "from_b[j], from_a[i]"]),
    (TILES, "i and j are exchanged", ["mma(sums[i][j]", "mma(sums[j][i]"]),
    (TILES, "past the edge", ["k, left + 16 * j", "left + 16 * j, k"]),
    (TILES, "past the edge", ["top + 16 * i, k", "k, top + 16 * i"]),
    (TILES, "8 are enough", ["from_b[j]);", "load_right(b, k, left + 16 * j));"]),
    (CALL, "Which factor", ["b, b.shape[1], a, a.shape[1]", "a, a.shape[1], b, b.shape[1]"]),
    (CALL, "stayed behind", ["(b_transposed, a_transposed", "(a_transposed, b_transposed"]),
    (CALL, "already transposed", ["(b_transposed, a_", "(not b_transposed, not a_"]),
    (CALL, "our `out` transposed", ["N, M, K, b", "M, N, K, b"]),
    (CALL, "whatever its flag", ["b, b.shape[1], a, a.shape[1]", "b, N, a, K"]),
    (CALL, "ldc is the distance", ["a.shape[1], N)", "a.shape[1], M)"]),
    (CALL, "makes a copy", ["K, b, b.shape", "K, b.copy(), b.shape"]),
]

OTHER_RIGHT_ANSWERS = [
    (
        TILES,
        [
            "for (int i = 0; i < 4; i++) from_a[i] = load_left(a, top + 16 * i, k);",
            "",
            "for (int j = 0; j < 4; j++) " + PRODUCT,
            "from_a[i] = load_left(a, top + 16 * i, k); for (int j = 3; j >= 0; j--) " + PRODUCT,
        ],
    ),
    (CALL, ["b, b.shape[1], a, a.shape[1]", "b.T, b.strides[0] // b.itemsize, a.T, len(a.T)"]),
    ("A3.multiply_tiles", ["int k = 0; k < DEPTH; k += 16", "int k = DEPTH - 16; k >= 0; k -= 16"]),
    (
        "A3.multiply_tiles",
        ["mma(sums[i][j], from_a[i], from_b[j])", "mma(sums[j][i], from_a[j], from_b[i])"],
    ),
]
