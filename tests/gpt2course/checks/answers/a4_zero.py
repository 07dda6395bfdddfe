BOUNDS, OWNED = "A4.shard_bounds", "A4.owned_slices"
NORM, UPDATE = "A4.sharded_norm", "A4.sharded_update"

CUTS = "return n * rank // world_size, n * (rank + 1) // world_size"
GATHER = "communicator.all_gather([engine.weights[p.start : p.stop] for p in pieces])"
SPARE_FIRST = "return [n // world_size * r + min(r, n % world_size) for r in (rank, rank + 1)]"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (BOUNDS, "have no owner", [CUTS, "size = n // world_size; return size*rank, size*(rank+1)"]),
    (BOUNDS, "rely on the page's cuts", [CUTS, SPARE_FIRST]),
    (BOUNDS, "cannot be floats", ["//", "/"]),
    (BOUNDS, "Use integers", [CUTS, "return [int(n / world_size * r) for r in (rank, rank + 1)]"]),
    (BOUNDS, "one past the last", [CUTS, CUTS + " - 1"]),
    (OWNED, "start of each piece", ["piece.start + ", ""]),
    (OWNED, "they overlap", ["at += stop - start", "pass"]),
    (OWNED, "by the whole piece", ["at += stop - start", "at = piece.stop"]),
    (OWNED, "cuts `piece.stop`", ["piece.stop - piece.start", "piece.stop"]),
    (OWNED, "left out", ["return owned", "return [o for o in owned if o[1].start < o[1].stop]"]),
    (NORM, "last step's numbers", ["communicator.wait()", "pass"]),
    (NORM, "shard alone", ["sum(squares)", "squares[meeting.rank]"]),
    (NORM, "squares that add", ["math.sqrt(sum(squares))", "sum(map(math.sqrt, squares))"]),
    (NORM, "averaged", ["sum(squares)", "np.mean(squares)"]),
    (NORM, "the same calls", ["    squares =", "    if meeting.rank: return 0.0\n    squares ="]),
    (UPDATE, "as one array", [GATHER, "communicator.all_gather([engine.weights])"]),
    (UPDATE, "Wait for it", ["communicator.wait()", "pass"]),
    (UPDATE, "was overwritten", ["own = ", "own = settings = "]),
    (UPDATE, "place in the model", ["arrays, in_model.start", "arrays, in_state.start"]),
    (UPDATE, "the other address", ["state.grads[in_state]", "state.grads[in_model]"]),
    (UPDATE, "Nothing was gathered", [GATHER, "pass"]),
    (UPDATE, "Pass over it", ["continue", "pass"]),
    (UPDATE, "every piece whole", ["[p.start : p.stop] for p in pieces", "[o[1]] for o in owned"]),
]

OTHER_RIGHT_ANSWERS = [
    (BOUNDS, [CUTS, "return tuple(math.floor(n * r / world_size) for r in (rank, rank + 1))"]),
    (OWNED, ["at += stop - start", "at = owned[-1].in_state.stop"]),
    (NORM, ["math.sqrt(sum(squares))", "math.hypot(*map(math.sqrt, squares))"]),
    (UPDATE, [GATHER, "for p in pieces: communicator.all_gather([engine.weights[p[2] : p[3]]])"]),
]
