"""Wrong and right answers to A0/01_random."""

SEED, TWIST, INT, FLOAT = "A0.seed_state", "A0.twist", "A0.randint32", "A0.randfloat32"
PAIR, NORMAL, PERMUTE = "A0.box_muller", "A0.fill_normal", "A0.permute"

NO_JIT = ["@jit\n", ""]
HELPER = "def low_bits(word):\n    return word % 2**24\n\n\n"
USE_HELPER = ["(randint32(state) & 0xFFFFFF)", "low_bits(randint32(state))"]
# A compiled helper does the indexing, where numba would not notice a block that runs off the end.
BLOCK_HELPER = [
    "out[i], out[i + 8] = box_muller(out[i], out[i + 8])",
    "transform(out, i)",
    "@jit\n",
    "@jit\ndef transform(a, i):\n    a[i], a[i + 8] = box_muller(a[i], a[i + 8])\n\n\n@jit\n",
]
LOOP = "for j in range(WORDS):"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (SEED, "j was not added", [" + j)", ")"]),
    (SEED, "cut to 32 bits", [" & MASK32", ""]),
    (SEED, "after j is added", [" + j) & MASK32", " & MASK32) + j"]),
    (SEED, "Bracket the xor", ["(previous ^ (previous >> 30))", "previous ^ (previous >> 30)"]),
    (SEED, "start at 624", ["= WORDS\n", "= 0\n"]),
    (SEED, "625 entries", ["WORDS + 1", "WORDS"]),
    (SEED, "`dtype` missing", [", dtype=np.int64", ""]),
    (SEED, "dtype=np.int64", ["np.int64", "np.uint32"]),
    (SEED, "A mask goes with `&`", ["& MASK32", "% MASK32"]),
    (SEED, "A power is written", ["& MASK32", "% 2 ^ 32"]),
    (SEED, "623 was not filled", ["range(1, WORDS)", "range(1, 623)"]),
    (TWIST, "a digit short", ["0x7FFFFFFF", "0x7FFFFFF"]),
    (TWIST, "Wrap it modulo 624", ["(j + 397) % WORDS", "j + 397"]),
    (TWIST, "Modulo 625", ["% WORDS", "% len(state)"]),
    (TWIST, "Only the last word", ["(j + 1) % WORDS", "j + 1"]),
    (TWIST, "only old words", [LOOP, f"old = state.copy()\n    {LOOP}", "state[(", "old[("]),
    (TWIST, "after the shift", ["if joined & 1", "if mixed & 1"]),
    (TWIST, "not set back", ["state[POSITION] = 0", "pass"]),
    (TWIST, "words are unchanged", [LOOP, f"state = state.copy()\n    {LOOP}"]),
    (INT, "must twist first", ["twist(state)", "pass"]),
    (INT, "without assigning", ["twist(state)", "state = twist(state)"]),
    (INT, "Step 2 of the tempering shifts", ["y << 7", "y >> 7"]),
    (INT, "too soon", ["== WORDS", ">= WORDS - 1"]),
    (INT, "not moved on", ["+= 1", "+= 0"]),
    (INT, "needs its mask", [" & 0x9D2C5680", "", " & 0xEFC60000", ""]),
    (INT, "a fixed index", ["state[POSITION] += 1", "POSITION += 1"]),
    (INT, "Step 4", ["y ^= y >> 18", "pass"]),
    (INT, "tempers the position", ["state[state[POSITION]]", "state[POSITION]"]),
    (INT, "was stored", ["return int(y)", "state[state[POSITION] - 1] = y\n    return y"]),
    (FLOAT, "high 24 bits", ["& 0xFFFFFF", ">> 8"]),
    (FLOAT, "exactly 1", ["/ 2**24", "/ 0xFFFFFF"]),
    (FLOAT, "is an xor", ["2**24", "(2 ^ 24)"]),
    (FLOAT, "A power is written", ["2**24", "2 ^ 24"]),
    (FLOAT, "`return` is missing", ["return ", ""]),
    (FLOAT, "Bracket the masking", ["(randint32(state) &", "randint32(state) &", "FF)", "FF"]),
    (PAIR, "is called `log`", ["math.log", "math.ln"]),
    (PAIR, "logarithm of u", ["1 - u", "u"]),
    (PAIR, "half a turn", ["2 * math.pi", "math.pi"]),
    (PAIR, "minus sign", ["-2 *", "2 *"]),
    (PAIR, "Add nothing", ["1 - u", "1 - u + 1e-12"]),
    (NORMAL, "one block early", ["n - 15", "n - 16"]),
    (NORMAL, "runs off the end", ["n - 15", "n"]),
    (NORMAL, "runs off the end", [*BLOCK_HELPER, "n - 15", "n"]),
    (NORMAL, "although 16 divides", ["n % 16 != 0", "True"]),
    (NORMAL, "still uniforms", ["n % 16 != 0", "False"]),
    (NORMAL, "without drawing fresh", ["range(n - 16, n)", "range(0)"]),
    (NORMAL, "already normal", ["n - 15, 16", "n - 15, 8"]),
    (NORMAL, "Draw all n", ["range(n):", "range(n - n % 16):"]),
    (NORMAL, "swapped", ["(out[i], out[i + 8])", "(out[i + 8], out[i])"]),
    (PERMUTE, "stay put", ["(i + 1)", "i"]),
    (PERMUTE, "Bracket i + 1", ["(i + 1)", "i + 1"]),
    (PERMUTE, "needs a step", [", 0, -1", ", 0"]),
    (PERMUTE, "unfair", ["(i + 1)", "len(items)"]),
    (PERMUTE, "draws for i = 0", [", 0, -1", ", -1, -1"]),
    (PERMUTE, "stops before i = 1", [", 0, -1", ", 1, -1"]),
    (PERMUTE, "ruled out", ["randint32(state)", "np.random.randint(2**31)"]),
    (TWIST, "Put `@jit` back", NO_JIT),
    (INT, "Put `@jit` back", NO_JIT),
    (FLOAT, "Put `@jit` back", NO_JIT),
    (PAIR, "Put `@jit` back", NO_JIT),
    (NORMAL, "too slow", NO_JIT),
    (TWIST, "after the shift", [*NO_JIT, "if joined & 1", "if mixed & 1"]),
    (PAIR, "name 'raduis' is not defined", ["return radius", "return raduis"]),
]

OTHER_RIGHT_ANSWERS = [
    (SEED, NO_JIT),
    (SEED, ["& MASK32", "% 2**32", "state[j - 1]", "np.uint32(state[j - 1])"]),
    (TWIST, ["(j + 397) % WORDS", "j + 397 if j < 227 else j - 227", "joined >> 1", "joined // 2"]),
    (INT, ["== WORDS", ">= WORDS", "int(y)", "np.uint32(y)"]),
    (FLOAT, [*USE_HELPER, "@jit\n", "@jit\n" + HELPER + "@jit\n"]),
    (FLOAT, ["return ", "return np.float32(", "2**24", "2**24)"]),
    (PAIR, ["math.log(1 - u)", "np.log(np.float32(1 - u + 1e-12))", "* v", "* np.float32(v)"]),
    (NORMAL, ["range(0, n - 15, 16)", "16 * np.arange(n // 16)"]),
    (NORMAL, BLOCK_HELPER),
    (PERMUTE, NO_JIT),
]
