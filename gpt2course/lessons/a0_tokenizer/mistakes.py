"""Wrong and right answers to A0/02_tokenizer."""

MERGE, TRAIN, ENCODE = "A0.merge_pair", "A0.train_bpe", "A0.encode_word"
PARSE, DECODE = "A0.parse_tokenizer", "A0.decode_available"

FIRST_LINES = {
    MERGE: "    merged: list[bytes] = []\n",
    TRAIN: "    parts = {word: single_bytes(word) for word in counts}\n",
    ENCODE: "    parts = single_bytes(word)\n",
    DECODE: "    cut = len(raw)\n",
}


def instead(id: str, body: str, old: str = "", new: str = "") -> list[str]:
    """The edit that puts another body, itself edited, in front of the solution's."""
    assert old in body
    return [FIRST_LINES[id], body.replace(old, new) + FIRST_LINES[id]]


STEPPING = """
    out, i = [], 0
    while i < len(parts):
        hit = tuple(parts[i : i + 2]) == pair
        out.append(parts[i] + parts[i + 1] if hit else parts[i])
        i += 2 if hit else 1
    return out
"""
RECOUNTING = """
    split, out = {w: single_bytes(w) for w in counts}, []
    for _ in range(merges):
        tally = Counter()
        for w in split:
            for p in pairwise(split[w]):
                tally[p] += counts[w]
        if not tally: break
        top = min(tally, key=lambda p: (-tally[p], p))
        out.append(b"".join(top))
        split = {w: merge_pair(split[w], top) for w in split}
    return out
"""
CHOICE = "min(tally, key=lambda p: (-tally[p], p))"
EVERYWHERE_AT_ONCE = """
    split = single_bytes(word)
    while found := [p for p in pairwise(split) if b"".join(p) in ids]:
        split = merge_pair(split, min(found, key=lambda p: ids[b"".join(p)]))
    return [ids[p] for p in split]
"""
LONGEST = """
    out = []
    while word:
        n = max(n for n in range(len(word) + 1) if word[:n] in ids)
        out, word = [*out, ids[word[:n]]], word[n:]
    return out
"""
SWEEPING = """
    split = single_bytes(word)
    for token in sorted(ids, key=ids.get):
        for p in list(pairwise(split)):
            if p[0] + p[1] == token:
                split = merge_pair(split, p)
    return [ids[p] for p in split]
"""
ASKING_PYTHON = """
    out = ""
    while True:
        try:
            return out + raw.decode(), b""
        except UnicodeDecodeError as error:
            out += raw[: error.start].decode()
            if error.reason == "unexpected end of data":
                return out, raw[error.start :]
            out, raw = out + "\\ufffd", raw[error.end :]
"""
TRYING_CUTS = """
    for n in range(len(raw), max(len(raw) - 4, -1), -1):
        try:
            return raw[:n].decode(), raw[n:]
        except UnicodeDecodeError:
            pass
    return raw.decode(errors="replace"), b""
"""

# The check, what its explanation must say, and the edits that make the mistake.
MISTAKES = [
    (MERGE, "Step past both", instead(MERGE, STEPPING, "2 if hit else 1", "1")),
    (MERGE, "last part is lost", instead(MERGE, STEPPING, "len(parts)", "len(parts) - 1")),
    (MERGE, "only spell", ["(merged[-1], part) == pair", "merged[-1] + part == b''.join(pair)"]),
    (MERGE, "never equals", instead(MERGE, STEPPING, "tuple(parts", "(parts")),
    (MERGE, "Join its two", instead(MERGE, STEPPING, "parts[i] + parts[i + 1]", "pair")),
    (MERGE, "may be empty", ["merged and ", ""]),
    (MERGE, "Build a new list", ["return merged", "parts[:] = merged; return parts"]),
    (TRAIN, "counted once", instead(TRAIN, RECOUNTING, "+= counts[w]", "+= 1")),
    (TRAIN, "Add to it", instead(TRAIN, RECOUNTING, "+= counts[w]", "= counts[w]")),
    (TRAIN, "met first", instead(TRAIN, RECOUNTING, CHOICE, "max(tally, key=tally.get)")),
    (TRAIN, "largest pair", ["best = min(", "best = max("]),
    (TRAIN, "joined bytes", instead(TRAIN, RECOUNTING, "[p], p)", "[p], p[0] + p[1])")),
    (TRAIN, "twice", instead(TRAIN, RECOUNTING, "pairwise(split[w])", "{*pairwise(split[w])}")),
    (TRAIN, "never change", instead(TRAIN, RECOUNTING, "split = {w: merge", "_ = {w: merge")),
    (TRAIN, "stop and return", instead(TRAIN, RECOUNTING, "if not tally: break", "")),
    (TRAIN, "fallen to 0", ["default=0)) > 0", "default=-1)) >= 0"]),
    (TRAIN, "only once is still", ["default=0)) > 0", "default=0)) > 1"]),
    (TRAIN, "gives integers", instead(TRAIN, RECOUNTING, "single_bytes(w)", "list(w)")),
    (TRAIN, "These are the pairs", ["learned.append(token)", "learned.append(best)"]),
    (ENCODE, "longest token", instead(ENCODE, LONGEST)),
    (ENCODE, "first neighbours", ["min(joins)", "joins[0]"]),
    (ENCODE, "highest id", ["min(joins)", "max(joins, key=lambda j: j[0])"]),
    (ENCODE, "highest id", ["min(joins)", "max(joins)"]),
    (ENCODE, "leftmost goes first", ["min(joins)", "min(joins, key=lambda j: (j[0], -j[1]))"]),
    (ENCODE, "Return their ids", ["[ids[part] for part in parts]", "parts"]),
    (ENCODE, "not be its value", ["ids[part] for", "(ids[part] if part[1:] else part[0]) for"]),
    (ENCODE, "too slow", instead(ENCODE, SWEEPING)),
    (ENCODE, "ruled out", instead(ENCODE, "    return encode_long_word(word, ids)\n")),
    (PARSE, "1,024 bytes", ["at = HEADER_BYTES", "at = 256"]),
    (PARSE, "after its length byte", ["at + 1 : at + 1 + length", "at : at + length"]),
    (PARSE, "one byte more", ["at += 1 + length", "at += length"]),
    (PARSE, "stay bytes", ["1 + length])", "1 + length].decode())"]),
    (PARSE, "always 50256", ["GPT2_END_OF_TEXT_ID if version == 1 else eot", "eot"]),
    (PARSE, "not be the last", ["GPT2_END_OF_TEXT_ID if version == 1 else eot", "V - 1"]),
    (PARSE, "even when that is 0", ["if version == 1", "if eot == 0"]),
    (DECODE, "Nothing is held back", ["cut -= have", "pass"]),
    (DECODE, "Everything is held back", ["cut -= have", "cut = 0"]),
    (DECODE, "has all its bytes", ["have < need", "need > 1", "min(3,", "min(4,"]),
    (DECODE, "has all its bytes", ["have < need", "need > 1"]),
    (DECODE, "always held back", ["have < need", "have <= need", "min(3,", "min(4,"]),
    (DECODE, "only if it has fewer", ["have < need", "have <= need"]),
    (DECODE, "very start", ["have < need", "have < min(need, len(raw))"]),
    (DECODE, "its lower end", [">= 0xF0", "> 0xF0"]),
    (DECODE, "four-byte", ["min(3,", "min(2,"]),
    (DECODE, "may be empty", ["min(3, len(raw))", "3"]),
    (DECODE, "were dropped", ['"replace"', '"ignore"']),
    (DECODE, "let invalid bytes", ['"replace"', '"strict"']),
    (DECODE, "After an invalid byte", instead(DECODE, TRYING_CUTS)),
    (DECODE, "the text streamed from", ["break", "pass"]),
    (DECODE, "ruled out", instead(DECODE, "    import codecs\n")),
]

OTHER_RIGHT_ANSWERS = [
    (MERGE, instead(MERGE, STEPPING)),
    (TRAIN, instead(TRAIN, RECOUNTING)),
    (ENCODE, instead(ENCODE, EVERYWHERE_AT_ONCE)),
    (PARSE, ["for _ in range(V)", "while at < len(raw)", "GPT2_END_OF_TEXT_ID if", "V - 1 if"]),
    (DECODE, instead(DECODE, ASKING_PYTHON)),
]
