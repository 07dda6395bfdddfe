"""Wrong and right answers to start/01_tour."""

FORBID, DISCOURAGE = "start.forbid", "start.discourage"
BAN = "allowed[banned] = -np.inf"
LOOP = "for token in seen:\n        lowered[token] -= penalty"

MISTAKES = [
    (FORBID, "0 can still win", ["-np.inf", "0"]),
    (FORBID, "makes a banned token certain", ["-np.inf", "np.inf"]),
    (FORBID, "Work on a copy", ["logits.copy()", "logits"]),
    (FORBID, "came back as they were", ["return allowed", "return logits"]),
    (FORBID, "End with `return`", ["return allowed", "allowed"]),
    (FORBID, "each keeps its id", [BAN, "allowed = np.delete(allowed, banned)"]),
    (DISCOURAGE, "lowered only once", [LOOP, "lowered[seen] -= penalty"]),
    (DISCOURAGE, "makes repeats likelier", ["-= penalty", "+= penalty"]),
    (DISCOURAGE, "not by `penalty`", ["-= penalty", "-= 1"]),
    (DISCOURAGE, "Work on a copy", ["logits.copy()", "logits"]),
    (DISCOURAGE, "one for every token", [LOOP, "lowered = lowered - penalty * np.bincount(seen)"]),
]

OTHER_RIGHT_ANSWERS = [
    (FORBID, [BAN, "for id in banned:\n        allowed[id] = float('-inf')"]),
    (FORBID, [BAN, "allowed = np.where(np.isin(range(len(logits)), banned), -np.inf, logits)"]),
    (DISCOURAGE, [LOOP, "lowered -= penalty * np.bincount(seen, minlength=len(logits))"]),
    (DISCOURAGE, [LOOP, "np.subtract.at(lowered, seen, penalty)"]),
]
