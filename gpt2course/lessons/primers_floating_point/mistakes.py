"""Wrong and right answers to primers/01_floating_point."""

ROUND, KAHAN = "primers.round_to_bits", "primers.kahan_totals"
LOSS = "wanted - (totals[i] - so_far)"

MISTAKES = [
    (ROUND, "one bit too many", ["fraction, p)", "fraction, p + 1)", "- p)", "- p - 1)"]),
    (ROUND, "cuts the other bits off", ["np.rint", "np.trunc"]),
    (ROUND, "Ties go up", ["np.rint(", "np.floor(0.5 + "]),
    (ROUND, "not scaled down again", ["exponent - p", "exponent"]),
    (ROUND, "p bits after the point", ["np.frexp(x)", "x, 0"]),
    (KAHAN, "plain running totals", [LOSS, "(so_far + wanted) - totals[i]"]),
    (KAHAN, "plain running totals", ["term + lost", "term"]),
    (KAHAN, "carried wrongly", ["term + lost", "term - lost"]),
    (KAHAN, "carried wrongly", [LOSS, "term - (totals[i] - so_far)"]),
    (KAHAN, "after every term", ["return totals", "return so_far"]),
    (KAHAN, "own dtype", ["np.empty_like(x)", "np.empty(len(x))"]),
    (KAHAN, "in float64", ["return totals", "return np.cumsum(x, dtype=float).astype(x.dtype)"]),
]

OTHER_RIGHT_ANSWERS = [
    (ROUND, ["np.rint(np.ldexp(fraction, p))", "np.round(x / 2.0 ** (exponent - p))"]),
    (KAHAN, ["term + lost", "term - lost", LOSS, "(totals[i] - so_far) - wanted"]),
]
