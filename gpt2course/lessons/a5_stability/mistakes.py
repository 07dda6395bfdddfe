"""Wrong and right answers to A5/01_stability."""

RATE, CLIP = "A5.learning_rate", "A5.clip_scale"
SCORE, SKIP = "A5.outlier_score", "A5.reason_to_skip"

FACTOR = "limit / norm if norm > limit else 1.0"
EQUAL = "min(window) == max(window)"
SCORING = "scores = {name: outlier_score(windows[name], value) for name, value in values.items()}"
JUDGING = "        if not math.isfinite(value):"
SCORE_ONE = "        scores[name] = outlier_score(windows[name], value)\n"
BY_PAIRS = "math.sqrt(np.mean(np.subtract.outer(window, window) ** 2) / 2)"

MISTAKES = [
    (RATE, "a step late", ["(step + 1)", "step"]),
    (RATE, "overshoots the peak", ["step < warmup", "step <= warmup"]),
    (RATE, "not the floor itself", ["floor = peak * final_fraction", "floor = final_fraction"]),
    (RATE, "rounded down", ["4 * total // 5", "0.8 * total"]),
    (RATE, "fills the run", ["max(total - warmup, 1)", "(total - warmup)"]),
    (CLIP, "stretches a short gradient", [FACTOR, "limit / norm"]),
    (CLIP, "whatever the limit is", ["limit / norm", "1 / norm"]),
    (CLIP, "the clipped length", [FACTOR, "min(norm, limit)"]),
    (CLIP, "a norm of 0", [FACTOR, "min(1.0, limit / norm)"]),
    (SCORE, "one value too early", ["<= WINDOW", "< WINDOW"]),
    (SCORE, "a slice is a new list", ["del window[0]", "window = window[1:]"]),
    (SCORE, "n − 1", ["np.std(window)", "np.std(window, ddof=1)"]),
    (SCORE, "Infinity is not NaN", ["not math.isfinite(value)", "math.isnan(value)"]),
    (SCORE, "a tiny deviation", [EQUAL, "np.std(window) == 0"]),
    (SKIP, "before the scoring is done", [SCORING, "scores = {}", JUDGING, SCORE_ONE + JUDGING]),
    (SKIP, "turns the test off", ["limits[name] and ", ""]),
    (SKIP, "not a low one", ["scores[name] >", "abs(scores[name]) >"]),
    (SKIP, "still filling", ["isfinite(value)", "isfinite(scores[name])"]),
    (SKIP, "No comparison with NaN", ["not math.isfinite(value)", "value == math.nan"]),
]

OTHER_RIGHT_ANSWERS = [
    (RATE, ["4 * total // 5", "int(0.8 * total)", "math.cos", "np.cos"]),
    (CLIP, [FACTOR, "limit / max(norm, limit)"]),
    (CLIP, [FACTOR, "min(1, limit / (norm + 1e-6))"]),
    (SCORE, ["del window[0]", "window[:] = window[-WINDOW:]", EQUAL, "len(set(window)) == 1"]),
    (SCORE, ["np.mean(window)", "math.fsum(window) / WINDOW", "np.std(window)", BY_PAIRS]),
    (SKIP, ['f"the {name} is {value}"', "name.upper()"]),
]
