"""Wrong and right answers to labs/03_never_the_same."""

CHAIN, REPLAY, IN_ORDER = "labs.surviving_blocks", "labs.replay_sum", "labs.add_in_order"

CUMSUM = "np.cumsum(shares[order], dtype=np.float32)"
SEARCH = "np.flatnonzero(wrote == total)[0]"
IN_FLOAT64 = ["seen + shares", "seen.astype(float) + shares"]
TICKET = "if (atomicAdd(tickets, 1) != blocks - 1) return;"

MISTAKES = [
    (CHAIN, "latest first", ["chain[::-1]", "chain"]),
    (CHAIN, "every block", ["chain[::-1]", "np.argsort(seen, kind='stable')"]),
    (CHAIN, "nearly the right", ["wrote == total", "np.isclose(wrote, total, 1e-6)"]),
    (CHAIN, "lower-numbered", ["total)[0]", "total)[-1]"]),
    (CHAIN, "does not undo", ["total = seen[block]", "total -= shares[block]"]),
    (CHAIN, "added in float32", [*IN_FLOAT64, SEARCH, "list(wrote).index(total)"]),
    (CHAIN, "added in float32", [*IN_FLOAT64, SEARCH, "dict(zip(wrote, range(99)))[total]"]),
    (REPLAY, "added in float64", ["dtype=np.float32", "dtype=np.float64"]),
    (REPLAY, "ignores `order`", ["shares[order]", "shares"]),
    (REPLAY, "each block's place", ["shares[order]", "shares[np.argsort(order)]"]),
    (IN_ORDER, "needs a fence", ["share;\n    __threadfence();", "share;"]),
    (IN_ORDER, "needs a fence", ["return;\n    __threadfence();", "return;"]),
    (IN_ORDER, "tickets start at 0", ["!= blocks - 1", "!= blocks"]),
    (IN_ORDER, "yet to arrive", ["!= blocks - 1", "!= blocks - 2"]),
    (IN_ORDER, "overwrites the slot", ["+= share;", "= share;"]),
    (IN_ORDER, "order of arrival", ["shares[block]", "shares[blockIdx.x]"]),
    (IN_ORDER, "whichever block it is", ["shares[b];", "shares[(block + b) % blocks];"]),
]

OTHER_RIGHT_ANSWERS = [
    (CHAIN, ["chain[::-1]", "np.array(chain)[::-1]"]),
    (REPLAY, [CUMSUM, "np.add.accumulate(shares.take(order))"]),
    (IN_ORDER, ["int b = 0; b < blocks; b++", "int b = blocks - 1; b >= 0; b--"]),
    (IN_ORDER, [TICKET, "if (atomicInc((unsigned*)tickets, blocks - 1) < blocks - 1) return;"]),
    ("labs.add_in_order", ["sum += shares[b]", "sum += ((volatile float*)shares)[b]"]),
]
