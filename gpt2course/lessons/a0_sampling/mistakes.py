"""Wrong and right answers to A0/04_sampling."""

XORSHIFT, SAMPLE, ADJUST = "A0.xorshift_star", "A0.sample_logits", "A0.adjust_logits"

SEARCH = "int(np.argmax(running > coin * running[-1]))"
UNSUMMED = "next((i for i, w in enumerate(weights) if w / weights.sum() > coin), None)"
RANKING = 'np.argsort(-logits, kind="stable")'
FORBID = "adjusted[best_first[top_k:]] = -np.inf"
THRESHOLD = "adjusted[logits < logits[best_first[:top_k][-1]]] = -np.inf"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (XORSHIFT, "outgrown 64 bits", ["(state << 25) & MASK64", "state << 25"]),
    (XORSHIFT, "too late", ["25) & MASK64", "25)", "return state,", "return state & MASK64,"]),
    (XORSHIFT, "not cut to 64 bits", ["1D) & MASK64)", "1D))"]),
    (XORSHIFT, "A mask goes with `&`", ["& MASK64", "% MASK64"]),
    (XORSHIFT, "A mask goes with `&`", ["1D) & MASK64", "1D) % MASK64"]),
    (XORSHIFT, "low 32 bits", [">> 32", "& 0xFFFFFFFF"]),
    (XORSHIFT, "bracket the masking", ["MASK64) >> 32", "MASK64 >> 32)"]),
    (XORSHIFT, "Return two things", ["return state, ", "return "]),
    (SAMPLE, "underflows", [" - logits.max()", ""]),
    (SAMPLE, "Only the maximum", ["logits.max()", "logits.mean()"]),
    (SAMPLE, "Only the maximum", ["logits.max()", "logits.min()"]),
    (SAMPLE, "strictly greater", ["running >", "running >="]),
    (SAMPLE, "total was left out", [" * running[-1]", ""]),
    (SAMPLE, "always the likeliest", [SEARCH, "int(np.argmax(weights))"]),
    (SAMPLE, "not their running sum", [SEARCH, "np.argmax(weights / weights.sum() > coin)"]),
    (SAMPLE, "all the probabilities before", [SEARCH, UNSUMMED]),
    (SAMPLE, "changed its input", ["weights = np", "logits -= logits.max(); weights = np"]),
    (ADJUST, "multiplied", ["logits / temperature", "logits * temperature"]),
    (ADJUST, "Only a logit of -inf", ["-np.inf", "0"]),
    (ADJUST, "forbid nothing", ["top_k is not None", "True"]),
    (ADJUST, "smallest logits", ["argsort(-logits", "argsort(logits"]),
    (ADJUST, "One token too many", ["[top_k:]", "[top_k + 1 :]"]),
    (ADJUST, "keep the lower index", [RANKING, 'np.argsort(logits, kind="stable")[::-1]']),
    (ADJUST, "Keep exactly", [FORBID, THRESHOLD]),
    (ADJUST, "keeps its place", [FORBID, "adjusted = adjusted[best_first[:top_k]]"]),
    (ADJUST, "changed its input", ["adjusted = logits /", "adjusted = logits; adjusted /="]),
]

OTHER_RIGHT_ANSWERS = [
    (XORSHIFT, ["& MASK64", "% 2**64", ">> 32", "// 2**32"]),
    (SAMPLE, [SEARCH, 'np.searchsorted(running / running[-1], coin, side="right")']),
    (SAMPLE, [SEARCH, "next(i for i, s in enumerate(running) if s / weights.sum() > coin)"]),
    (SAMPLE, ["logits.max()", "np.logaddexp.reduce(logits)", " * running[-1]", ""]),
    (ADJUST, [RANKING, "sorted(range(len(logits)), key=logits.item, reverse=True)"]),
    (ADJUST, ["logits / temperature", "logits * (1 / temperature)"]),
]
