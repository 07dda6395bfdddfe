"""Wrong and right answers to A3/07_two_ends."""

FORWARD, BACKWARD, CLASSIFIER = "A3.encoder_forward", "A3.encoder_backward", "A3.classifier"

PACKS = "for (int c = threadIdx.x * PACK; c < Vp; c += blockDim.x * PACK)"
AGREE = "raise_max(softmax, block_max(softmax.max));"
LOSS = "softmax.max - of_target + logf(sum)"
STORE = "store_pack(out + i, sum);"
SINGLY = "for (int k = 0; k < PACK; k++) out[i + k] = real(sum[k]);"
MAXIMUM_FIRST = f"""Softmax softmax;
    {PACKS} {{
        Pack pack = load_logits(row, c, V);
        for (int k = 0; k < PACK; k++) raise_max(softmax, pack[k]);
    }}
    {AGREE}"""

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (FORWARD, "Positions start again", ["(row % T)", "row"]),
    (FORWARD, "the sequence's number", ["row % T", "row / T"]),
    (FORWARD, "the channel is missing", ["tokens[row] * C + c", "tokens[row] * C"]),
    (FORWARD, "look at your guard", ["i >= (size_t)N", "i > (size_t)N"]),
    (FORWARD, "whole packs", [STORE, SINGLY]),
    (BACKWARD, "was overwritten", ["c] += sum", "c] = sum"]),
    (BACKWARD, "a place in `order`", ["(size_t)order[i]", "(size_t)i"]),
    (BACKWARD, "one channel only", ["c += blockDim.x", "c += C"]),
    (BACKWARD, "need not have 32 threads", ["c += blockDim.x", "c += 32"]),
    (BACKWARD, "not set back to 0", ["float sum = 0.0f;", "", "return;", "return; float sum = 0;"]),
    (BACKWARD, "Keep it in a float", ["sum += float(", "sum = (float)(real)(sum + (float)"]),
    (BACKWARD, "atomicAdd", ["dwte[(size_t)blockIdx.x * C + c] += sum", "atomicAdd(dwte, sum)"]),
    (CLASSIFIER, "padding was counted", ["load_logits(row, c, V)", "load_pack(row + c)"]),
    (CLASSIFIER, "its own maximum", [AGREE, "softmax.max = block_max(softmax.max);"]),
    (CLASSIFIER, "read it before a barrier", ["- of_target", "- float(row[target])"]),
    (CLASSIFIER, "rounded to 0", [LOSS, "-logf(__expf(of_target - softmax.max) / sum)"]),
    (CLASSIFIER, "from the true maximum", ["k = 1; k < PACK;", "k = 1; k < PACK - 1;"]),
    (CLASSIFIER, "the target's 1 as well", ["? scale :", "? 1.0f :"]),
    (CLASSIFIER, "a place in the pack", ["c + k == target", "k == target"]),
    (CLASSIFIER, "the pack's first column", ["c + k == target", "c == target"]),
    (CLASSIFIER, "divided by its own sum", ["scale / sum", "scale / softmax.sum"]),
    (
        CLASSIFIER,
        "not even measured",
        [AGREE, f"float own = softmax.sum; {AGREE}", "scale / sum", "scale / own"],
    ),
    (CLASSIFIER, "all the way to Vp", ["c < Vp", "c < V"]),
    (CLASSIFIER, "may read it twice", ["Softmax softmax;", MAXIMUM_FIRST]),
]

OTHER_RIGHT_ANSWERS = [
    (FORWARD, ["row % T", "row - row / T * T"]),
    (BACKWARD, ["int i = begin; i < end; i++", "int i = end - 1; i >= begin; i--"]),
    (
        BACKWARD,
        ["if (begin == end) return;", "", "sum += float(", "dwte[blockIdx.x*C+c] += float("],
    ),
    (CLASSIFIER, ["add_score(softmax,", "raise_max(softmax, pack[k]), add_score(softmax,"]),
    (CLASSIFIER, ["- softmax.max) * share", "- (softmax.max + logf(sum))) * scale"]),
    (
        "A3.encoder_forward",
        [
            "if (i >= (size_t)N * C) return;",
            "",
            "int row = i / C, c = i % C;",
            "int row = i / C, c = i - (size_t)row * C;\n    if (row >= N) return;",
        ],
    ),
    (
        "A3.encoder_forward",
        ["tokens[row]", "__ldg(tokens + row)", "(size_t)(row % T) * C + c", "i % ((size_t)T * C)"],
    ),
    (
        "A3.encoder_backward",
        [
            "int begin = starts[blockIdx.x], end = starts[blockIdx.x + 1];",
            "__shared__ int2 run;\n"
            "    if (threadIdx.x == 0) run = "
            "make_int2(starts[blockIdx.x], starts[blockIdx.x + 1]);\n"
            "    __syncthreads();\n"
            "    int begin = run.x, end = run.y;",
        ],
    ),
    (
        "A3.classifier",
        [
            "float of_target = float(row[target]);",
            "__shared__ float of_target;\n"
            "    if (threadIdx.x == blockDim.x - 1) of_target = float(row[target]);",
        ],
    ),
    (
        "A3.classifier",
        [
            "float of_target = float(row[target]);",
            "",
            "softmax.max - of_target",
            "softmax.max - float(row[target])",
            "if (!gradient) return;",
            "if (!gradient) return;\n    __syncthreads();",
        ],
    ),
]
