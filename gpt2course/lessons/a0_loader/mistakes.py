"""Wrong and right answers to A0/03_loader."""

WRITE, MAP, CUT, OFFSET = "A0.write_tokens", "A0.map_tokens", "A0.cut_batch", "A0.rank_offset"
ENTER, NEXT, RESUME = "A0.enter_shard", "A0.next_sample", "A0.resume_cursor"

MEMMAP = 'np.memmap(path, dtype="<u2", mode="r", offset=HEADER_BYTES)'
SHUFFLE_SHARDS = "cursor.rng.shuffle(cursor.shard_order)"
SHUFFLE_SAMPLES = "cursor.rng.shuffle(cursor.sample_order)"
LEAVE = """    if cursor.sample_position == len(cursor.sample_order):
        enter_shard(cursor, sizes, (cursor.shard_position + 1) % len(sizes))
"""
CONVERT_ONCE = ["B * T + 1]\n    inputs", "B * T + 1].astype(np.int32)\n    inputs"]

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (WRITE, "kept their own type", ['.astype("<u2")', ""]),
    (WRITE, "argument of its own", ["SHARD_MAGIC, 1, len(tokens)", "[SHARD_MAGIC, 1, 5]"]),
    (WRITE, "bytes, not bits", ["<u2", "<u16"]),
    (WRITE, "big-endian", ["<u2", ">u2"]),
    (WRITE, "not bytes", ["len(tokens)", "2 * len(tokens)"]),
    (WRITE, "version is missing", ["SHARD_MAGIC, 1,", "SHARD_MAGIC,"]),
    (WRITE, "will close it", [".tobytes())", ".tobytes()); file.close()"]),
    (MAP, "header was read", [", offset=HEADER_BYTES", ""]),
    (MAP, "is in bytes", ["HEADER_BYTES", "256"]),
    (MAP, "signed", ["<u2", "<i2"]),
    (MAP, "single bytes", ['dtype="<u2", ', ""]),
    (MAP, "only reads", ['mode="r", ', ""]),
    (MAP, "read into memory", [MEMMAP, 'np.fromfile(path, "<u2", offset=1024)']),
    (MAP, "read into memory", [MEMMAP, f"{MEMMAP}.copy()"]),
    (CUT, "learn to copy", ["window[1:]", "window[:-1]"]),
    (CUT, "very last target", ["window[1:]", "np.roll(window[:-1], -1)"]),
    (CUT, "reads B·T + 1", ["start + B * T + 1]", "start + B * T]"]),
    (CUT, "down the columns", ["reshape(B, T)", "reshape(T, B).T"]),
    (CUT, "B apart", ["window[:-1]", "tokens[start + B * np.c_[:B] + np.arange(T)]"]),
    (CUT, "to int32", [", dtype=np.int32", ""]),
    (CUT, "two views", [*CONVERT_ONCE, "np.array(", "np.asarray("]),
    (CUT, "whole shard", ["window = tokens[", "window = tokens.astype(np.int32)["]),
    (OFFSET, "`rank` is not used", [" + rank)", ")"]),
    (OFFSET, "not just one", ["sample * world_size", "sample"]),
    (OFFSET, "only a target", ["* B * T", "* (B * T + 1)"]),
    (OFFSET, "counted in batches", ["(sample * world_size + rank)", "sample * world_size + rank"]),
    (ENTER, "only at position 0", [" and position == 0", ""]),
    (ENTER, "never shuffled", [SHUFFLE_SHARDS, "pass"]),
    (ENTER, "as it stands", [SHUFFLE_SHARDS, f"cursor.shard_order.sort(); {SHUFFLE_SHARDS}"]),
    (ENTER, "not by its position", ["cursor.shard_order[position]", "position"]),
    (ENTER, "back to 0", ["cursor.sample_position = 0", "pass"]),
    (ENTER, "return None", [SHUFFLE_SAMPLES, f"cursor.sample_order = {SHUFFLE_SAMPLES}"]),
    (ENTER, "no generator", ["cursor.rng is not None and ", ""]),
    (ENTER, "not int32 array", [", dtype=np.int32", ""]),
    (NEXT, "start of the next call", [LEAVE, "", "    return int", f"{LEAVE}    return int"]),
    (NEXT, "comes position 0", [" % len(sizes)", ""]),
    (NEXT, "shard's position", ["int(shard)", "cursor.shard_position"]),
    (NEXT, "never advances", ["+= 1", "+= 0"]),
    (
        NEXT,
        "one sample to give",
        ["== len(cursor.sample_order)", ">= len(cursor.sample_order) - 1"],
    ),
    (RESUME, "newly seeded", ['rng.set_state(state["rng"])', "pass"]),
    (RESUME, "return None", ["rng.set_state", "rng = rng.set_state"]),
    (RESUME, "not a seed", ["MT19937(0)", 'MT19937(state["rng"])']),
    (RESUME, "saves None", ['state["rng"] is not None', "True"]),
    (RESUME, "Build that again", ["rng=rng", 'rng=state["rng"]']),
    (RESUME, "start of the shard", ['state["sample_position"]', "0"]),
]

OTHER_RIGHT_ANSWERS = [
    (WRITE, ['file.write(tokens.astype("<u2").tobytes())', "tokens.astype('u2').tofile(file)"]),
    (MAP, [MEMMAP, 'np.asarray(np.memmap(path, mode="r")[1024:].view("<u2"))']),
    (CUT, ["window[1:]", "[tokens[start + i + 1] for i in range(B * T)]"]),
    (OFFSET, ["(sample * world_size + rank) *", "sample * world_size * B * T + rank *"]),
    (
        ENTER,
        [
            SHUFFLE_SHARDS,
            "cursor.shard_order = cursor.shard_order[cursor.rng.permutation(len(sizes))]",
        ],
    ),
    (NEXT, ["len(cursor.sample_order)", "sizes[cursor.shard_order[cursor.shard_position]]"]),
    (RESUME, ["MT19937(0)", "MT19937(42)"]),
]
