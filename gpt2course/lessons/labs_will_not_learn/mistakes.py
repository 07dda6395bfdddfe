"""Wrong and right answers to labs/01_will_not_learn."""

FLOOR, COPY = "labs.bigram_floor", "labs.copy_task"
INFLUENCE, MEND = "labs.influence", "labs.call_attention"

MEAN = "-np.log(chances).mean()"
SHIFTED = "rows[:, :-1], rows[:, 1:]"
FUTURE = "positions[None, :] > positions[:, None]"

MISTAKES = [
    (FLOOR, "in bits", ["np.log(", "np.log2("]),
    (FLOOR, "by all the pairs", ["counts.sum(axis=1)[current]", "counts.sum()"]),
    (FLOOR, "token before", ["(axis=1)[current]", "(axis=0)[following]"]),
    (FLOOR, "never occur", [MEAN, "-(counts * np.log(counts / counts.sum(1)[:, None])).sum()"]),
    (COPY, "equal the inputs", [SHIFTED, "rows[:, :-1], rows[:, :-1]"]),
    (COPY, "tokens first", [SHIFTED, "rows[:, 1:], rows[:, :-1]"]),
    (COPY, "make floats", ["1), separator)", "1), 1.0) * separator"]),
    (INFLUENCE, "overwrote the first", ["logits_of(tokens).copy()", "logits_of(tokens)"]),
    (INFLUENCE, "Change a copy", ["changed = tokens.copy()", "changed = tokens"]),
    (INFLUENCE, "go round to 0", [" % before.shape[-1]", ""]),
    (INFLUENCE, "A fall counts", ["np.abs(", "("]),
    (MEND, "True means forbidden", ["] > positions", "] <= positions"]),
    (MEND, "see itself", ["] > positions", "] >= positions"]),
    (MEND, "read its target", [", forbidden)", ", None)"]),
    (MEND, "mixes the rows", ["qkv.swapaxes(0, 1)", "qkv.reshape(len(positions), len(qkv), -1)"]),
    (MEND, "axes back", ["forbidden).swapaxes(0, 1)", "forbidden)"]),
]

OTHER_RIGHT_ANSWERS = [
    (FLOOR, [MEAN, "np.log(1 / chances).sum() / (len(text) - 1)"]),
    (COPY, [SHIFTED, "np.delete(rows, -1, 1), np.delete(rows, 0, 1)"]),
    (INFLUENCE, ["logits_of(tokens).copy()", "logits_of(tokens).astype(np.float32)"]),
    (MEND, [FUTURE, "~np.tri(len(positions), dtype=bool)", "swapaxes(0, 1)", "transpose(1, 0, 2)"]),
]
