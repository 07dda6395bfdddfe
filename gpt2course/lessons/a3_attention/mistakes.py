"""Wrong and right answers to A3/05_attention."""

SOFTMAX, FORWARD, KEYS = "A3.online_softmax", "A3.attention_forward", "A3.attention_backward_keys"

MIX = "mixed[c] * shrink + weight * float(v[s][c])"
DOWN = "int t = T - 1; t >= s; t--"
# The largest score first, in a pass of its own, so that nothing ever shrinks.
TWO_PASSES = """Softmax softmax;
    for (int s = 0; s <= t; s++) {
        float score = 0.0f;
        for (int c = 0; c < HS; c++) score += query[c] * float(k[s][c]);
        softmax.max = fmaxf(softmax.max, score);
    }"""

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (SOFTMAX, "always 1", ["float raised =", "float raised = s.max ="]),
    (SOFTMAX, "wrong sign", ["s.max - raised", "raised - s.max"]),
    (SOFTMAX, "must shrink too", ["s.sum *= shrink;", ""]),
    (SOFTMAX, "was not subtracted", ["__expf(score - s.max)", "__expf(score)"]),
    (SOFTMAX, "overflowed", ["__expf(s.max - raised)", "expf(s.max) / expf(raised)"]),
    (FORWARD, "not divided by √HS", [" * rsqrtf(HS)", ""]),
    (FORWARD, "saw the future", ["s <= t", "s < T"]),
    (FORWARD, "its own position too", ["s <= t", "s < t"]),
    (FORWARD, "must shrink too", ["mixed[c] * shrink", "mixed[c]"]),
    (FORWARD, "Shrink first", [MIX, "(mixed[c] + weight * float(v[s][c])) * shrink"]),
    (FORWARD, "maximum is missing", ["softmax.max + ", ""]),
    (FORWARD, "`statistic` finds", ["statistic(t, T)", "t"]),
    (FORWARD, "near ±100", ["raise_max(softmax, score)", "1.0f; softmax.max = 0.0f"]),
    (FORWARD, "rounded to bf16", [MIX, f"float(real({MIX}))"]),
    (KEYS, "Start both sums at zero", ["dvalue[HS] = {}", "dvalue[HS]"]),
    (KEYS, "leaves out query s", ["t >= s", "t > s"]),
    (KEYS, "from s onwards", [DOWN, "int t = 0; t <= s; t++"]),
    (KEYS, "`lse` is taken at the key's", ["lse[statistic(t", "lse[statistic(s"]),
    (KEYS, "`delta` is taken at the key's", ["delta[statistic(t", "delta[statistic(s"]),
    (KEYS, "gradient was not divided", ["T)]) * rsqrtf(HS)", "T)])"]),
    (KEYS, "thread's own key", ["ddot * float(q[t][c])", "ddot * float(k[s][c])"]),
    (KEYS, "was added to", ["dv[s][c] = real(", "dv[s][c] = real(float(dv[s][c]) + "]),
]

OTHER_RIGHT_ANSWERS = [
    (SOFTMAX, ["float raised =", "if (score <= s.max) return 1.0f;\n    float raised ="]),
    (
        FORWARD,  # the keys in reverse, and the scale on the score
        [
            *("int s = 0; s <= t; s++", "int s = t; s >= 0; s--", " * rsqrtf(HS)", ""),
            *("float shrink =", "score /= sqrtf(HS);\n        float shrink ="),
        ],
    ),
    (FORWARD, ["Softmax softmax;", TWO_PASSES, "raise_max(softmax, score)", "1.0f"]),
    (KEYS, [DOWN, "int t = s; t < T; t++", "__expf", "expf"]),
    (
        "A3.online_softmax",
        [
            "fmaxf(s.max, score)",
            "score > s.max ? score : s.max",
            "__expf(s.max - raised)",
            "exp2f((s.max - raised) * 1.44269504f)",
        ],
    ),
    ("A3.attention_forward", ["s <= t; s++) {", "s < T; s++) {\n        if (s > t) continue;"]),
    ("A3.attention_backward_keys", ["t >= s; t--) {", "t >= 0; t--) {\n        if (t < s) break;"]),
    (
        "A3.attention_backward_keys",
        [
            "* key[c];",
            "* float(k[s][c]);",
            "key[c] = float(k[s][c]), ",
            "",
            "float key[HS], ",
            "float ",
        ],
    ),
]
