"""Wrong and right answers to labs/02_the_nan."""

BLAME, EDGE, SLOPE = "labs.blame", "labs.failure_edge", "labs.safe_sigmoid_slope"

FINITE = "np.isfinite(array).all()"
UNTIL = "not in (good, bad):"
QUOTIENT = "small / (1 + small) ** 2"

MISTAKES = [
    (BLAME, "infinity is not finite", [FINITE, "not np.isnan(array).any()"]),
    (BLAME, "never finds one", [FINITE, "not (array == np.nan).any()"]),
    (BLAME, "Only their sum", [FINITE, "np.isfinite(array.sum())"]),
    (BLAME, "whatever it read", ["in wrote.values()", "in [*read.values(), *wrote.values()]"]),
    (EDGE, "Use no tolerance", [UNTIL, "is not None and abs(good - bad) > 1e-3:"]),
    (EDGE, "never moved", [UNTIL, "not in (good, bad) and good < bad:"]),
    (EDGE, "does not end", [UNTIL, "is not None and good != bad:"]),
    (EDGE, "wrong way round", ["return good, bad", "return bad, good"]),
    (EDGE, "replaces the good end", ["if works(", "if not works("]),
    (EDGE, "not float32s", ["(good + bad) / np.float32(2)", "(float(good) + float(bad)) / 2"]),
    (SLOPE, "still overflows", ["-np.abs(z)", "-z"]),
    (SLOPE, "still overflows", ["-np.abs(z)", "-z.astype(np.float64)"]),
    (SLOPE, "was clipped", ["-np.abs(z)", "-np.clip(z, -40, 40)"]),
    (SLOPE, "lost its digits", [QUOTIENT, "(1 - 1 / (1 + small)) / (1 + small)"]),
]

OTHER_RIGHT_ANSWERS = [
    (BLAME, [FINITE, "not (np.isnan(array) | np.isinf(array)).any()"]),
    (EDGE, ["(good + bad) / np.float32(2)", "np.float32(good + (bad - good) / 2)"]),
    (SLOPE, [QUOTIENT, "np.exp(-np.abs(z.astype(float)) - 2 * np.log1p(small))"]),
]
