"""Wrong and right answers to primers/03_hardware."""

INTENSITY, LIMIT = "primers.product_intensity", "primers.bottleneck"

MISTAKES = [
    (INTENSITY, "two FLOPs", ["2 * M", "M"]),
    (INTENSITY, "FLOPs for each number", [" * itemsize", ""]),
    (INTENSITY, "multiplied by", ["(numbers_moved * itemsize)", "numbers_moved * itemsize"]),
    (INTENSITY, "has to be written", [" + M * N", ""]),
    (INTENSITY, "whole number", [" / (", " // ("]),
    (LIMIT, "need not take their sum", ["needs[slowest]", "sum(needs.values())"]),
    (LIMIT, "the shortest of the three", ["max(", "min("]),
    (LIMIT, "names compared", [", key=lambda name: needs[name]", ""]),
    (LIMIT, "the launches take longest", ["launches * per_launch", "per_launch"]),
    (LIMIT, "name comes first", ["slowest, needs[slowest]", "needs[slowest], slowest"]),
    (LIMIT, "the name is wrong", ['"memory": moved', '"bandwidth": moved']),
]

OTHER_RIGHT_ANSWERS = [
    (INTENSITY, ["M * K + K * N + M * N", "K * (M + N) + N * M"]),
    (LIMIT, ["max(needs, key=lambda name: needs[name])", "sorted(needs, key=needs.get)[-1]"]),
]
