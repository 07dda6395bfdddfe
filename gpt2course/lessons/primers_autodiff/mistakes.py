"""Wrong and right answers to primers/02_autodiff."""

SLOPES, LOSS = "primers.numerical_gradient", "primers.classifier_loss"
DIFFERENCE = "slopes[index] = (f(x + nudge) - f(x - nudge)) / (2 * h)"
IN_PLACE = "x += nudge; up = f(x); x -= 2 * nudge; slopes[index] = (up - f(x)) / (2 * h)"
LARGEST = "scores.value.max(axis=1, keepdims=True)"

MISTAKES = [
    (SLOPES, "twice the slope", ["(2 * h)", "h"]),
    (SLOPES, "multiplied by h", ["(2 * h)", "2 * h"]),
    (SLOPES, "one-sided", ["f(x - nudge)) / (2 * h)", "f(x)) / h"]),
    (SLOPES, "must be put back", [DIFFERENCE, IN_PLACE]),
    (LOSS, "not their mean", [" * (1 / N)", ""]),
    (LOSS, "its own largest score", [LARGEST, "0"]),
    (LOSS, "its own largest score", [LARGEST, "scores.value.max()"]),
    (LOSS, "Only one of the two terms", ["total(shifted *", "total(scores *"]),
    (LOSS, "no gradient reaches it", ["- of_right_class", "- of_right_class.value"]),
    (LOSS, "multiply by the reciprocal", ["* (1 / N)", "/ N"]),
    (LOSS, "wants x as one", ["Node(x))", "x)"]),
    (LOSS, "none of an array's methods", ["scores.value.max", "scores.max"]),
    (LOSS, "once for each class", ["[labels], axis=1)", "[labels], axis=())"]),
    (LOSS, "do not take a Node", ["exp(shifted)", "np.exp(shifted)"]),
    (LOSS, "a class for each column", ["np.eye(K)", "np.eye(labels.max() + 1)"]),
]

OTHER_RIGHT_ANSWERS = [
    (SLOPES, [DIFFERENCE, f"{IN_PLACE}; x += nudge"]),
    (LOSS, [LARGEST, "np.logaddexp.reduce(scores.value, axis=1)[:, None]"]),
]
