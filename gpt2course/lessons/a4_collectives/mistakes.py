"""Wrong and right answers to A4/01_collectives."""

SCATTER, GATHER = "A4.ring_reduce_scatter", "A4.ring_all_gather"
JOIN, BUS = "A4.nccl_communicator", "A4.bus_bandwidth"

WAIT = "        communicator.wait()\n"
ADD = "        total += incoming"
EQUAL_SLICES = [
    "all_bounds(len(array), W)",
    "[(k * (len(array) // W), (k + 1) * (len(array) // W)) for k in range(W)]",
]
BACKWARDS = ["after, before =", "before, after ="]

MISTAKES = [
    (SCATTER, "end on the wrong ranks", ["- 1 - step", "- step", "- 2 - step", "- 1 - step"]),
    (SCATTER, "should be added", ["total += incoming", "total[...] = incoming"]),
    (SCATTER, "makes a copy", ["total += incoming", "total = total + incoming"]),
    (SCATTER, "holds nothing until", [WAIT + ADD, ADD + "\n" + WAIT]),
    (SCATTER, "not the slice that you send", ["total.shape", "outgoing.shape"]),
    (SCATTER, "A deadlock", ["incoming, before", "incoming, after"]),
    (SCATTER, "W − 1 steps", ["range(W - 1)", "range(W)"]),
    (SCATTER, "default is float64", ["scratch(array, total.shape)", "np.empty(total.shape)"]),
    (SCATTER, "that numpy made", ["scratch(array, total.shape)", "np.empty(total.shape, 'f')"]),
    (GATHER, "that numpy made", ["exchange(outgoing,", "exchange(np.array(outgoing),"]),
    (SCATTER, "worked for equal slices", EQUAL_SLICES),
    (GATHER, "passes on the rubbish", ["- 1 - step", "- 2 - step", "k - step", "k - 1 - step"]),
    (GATHER, "holds nothing until", [WAIT.rstrip(), ""]),
    (GATHER, "stops too soon", ["range(W - 1)", "range(W - 2)"]),
    (GATHER, "modulo W", ["(rank - 1) % W", "rank - 1"]),
    (GATHER, "Use only", ["exchange(outgoing, after, incoming, before)", "all_gather([array])"]),
    (JOIN, "names a new place", [" if meeting.rank == 0 else None", "", "[0]", "[meeting.rank]"]),
    (JOIN, "must call `share`", ["meeting.share(offered)[0]", "offered or meeting.share(None)[0]"]),
    (JOIN, "leaves out bytes", [".hex()", ""]),
    (JOIN, "back into bytes", ["bytes.fromhex", "str"]),
    (JOIN, "rank 0's entry", ["[0]", "[meeting.rank]"]),
    (JOIN, "own number", ["unique_id, meeting.rank", "unique_id, 0"]),
    (JOIN, "by position", ["unique_id, meeting.rank", "id=unique_id, rank=meeting.rank"]),
    (BUS, "algorithm bandwidth", ["trips * (world_size - 1) / world_size * ", ""]),
    (BUS, "round the ring twice", ['"all_reduce": 2', '"all_reduce": 1']),
    (BUS, "each of its halves", ['"all_gather": 1', '"all_gather": 2']),
    (BUS, "not in GB/s", ["/ seconds", "/ seconds / 1e9"]),
]

OTHER_RIGHT_ANSWERS = [
    (SCATTER, [*BACKWARDS, "- 1 - step", "+ 1 + step", "- 2 - step", "+ 2 + step"]),
    (SCATTER, ["scratch(array, total.shape)", "np.zeros_like(array)[: len(total)]"]),
    (SCATTER, ["scratch(array, total.shape)", "np.copy(total)"]),
    (GATHER, ["exchange(outgoing,", "exchange(outgoing.copy(),"]),
    (GATHER, [*BACKWARDS, "- 1 - step", "+ 1 + step", "rank - step", "rank + step"]),
    (JOIN, ["nccl.get_unique_id().hex()", "list(nccl.get_unique_id())", "bytes.fromhex", "bytes"]),
    (JOIN, [" if meeting.rank == 0 else None", ""]),
    (BUS, ["/ world_size * nbytes", "* (nbytes / world_size)"]),
]
