"""Wrong and right answers to A4/02_data_parallel."""

AVERAGE, BLOCK, ACCUMULATE = "A4.average_gradients", "A4.reduce_block", "A4.accumulate"

START, WAIT = "communicator.all_reduce([grads])", "communicator.wait()"
DIVIDE = "grads /= communicator.world_size"
SEND = "communicator.all_reduce(views)"
LAST = "reduce if number == passes else lambda layer: None"

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (AVERAGE, "only starts the work", [WAIT, "pass"]),
    (AVERAGE, "pointed the name", [DIVIDE, "grads = grads / communicator.world_size"]),
    (AVERAGE, "belongs to the communicator", [DIVIDE, "pass", WAIT, f"{DIVIDE}; {WAIT}"]),
    (AVERAGE, "list of arrays", ["([grads])", "(grads)"]),
    (AVERAGE, "leaves the others waiting", [START, f"if communicator.rank == 0: {START}"]),
    (BLOCK, "nothing overlaps", [SEND, f"{SEND}; {WAIT}"]),
    (BLOCK, "A slice is a view", ["(views)", "([np.concatenate(views)])"]),
    (BLOCK, "0 and None are both false", ["p.layer == layer", "p.layer == (layer or None)"]),
    (BLOCK, "one too far", ["p.stop", "p.stop + 1"]),
    (BLOCK, "with one rank it allocates", ["        return\n", "        grads[...] = grads * 1\n"]),
    (ACCUMULATE, "zero them first", ["engine.grads.fill(0)", "pass"]),
    (ACCUMULATE, "not for the ranks", ["(passes * meeting.world_size)", "passes"]),
    (
        ACCUMULATE,
        "multiplies by W",
        ["(passes * meeting.world_size)", "passes * meeting.world_size"],
    ),
    (ACCUMULATE, "by the passes", ["(passes * meeting.world_size)", "meeting.world_size * passes"]),
    (ACCUMULATE, "a Python float", ["share(loss)", "share(np.float32(loss))"]),
    (ACCUMULATE, "Only the last pass reduces", [LAST, "reduce"]),
    (ACCUMULATE, "ever come true", ["range(1, passes + 1)", "range(passes)"]),
    (ACCUMULATE, "a call of your own", ["reduce(None)", "pass"]),
    (ACCUMULATE, "own mean loss", ["sum(meeting.share(loss)) * scale", "loss / passes"]),
    (ACCUMULATE, "function that does nothing", ["lambda layer: None", "None"]),
    (
        ACCUMULATE,
        "Nothing overlaps",
        [LAST, "lambda _: None", "reduce(None)", "[*map(reduce, [*range(engine.config.L), None])]"],
    ),
]

OTHER_RIGHT_ANSWERS = [
    (AVERAGE, [DIVIDE, "pass", START, f"{DIVIDE}; {START}"]),
    (AVERAGE, [START, "communicator.all_reduce(np.array_split(grads, 3))"]),
    (BLOCK, [SEND, "for view in reversed(views): communicator.all_reduce([view])"]),
    (BLOCK, ["communicator.world_size == 1", "not pieces"]),
    (
        ACCUMULATE,
        [
            "loss += engine.accumulate(tokens, targets, scale, block_done)",
            "loss += np.mean(meeting.share(engine.accumulate(tokens, targets, scale, block_done)))",
            "sum(meeting.share(loss)) * scale",
            "loss / passes",
        ],
    ),
]
