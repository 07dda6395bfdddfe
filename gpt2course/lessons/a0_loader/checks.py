"""Checks for A0/03_loader."""

import struct
from typing import Any

import numpy as np

from gpt2course.checking.definition import check
from gpt2course.checking.trial import Trial
from gpt2course.lessons.a0_loader import models, probes
from gpt2course.lessons.common.slips import Case, as_arguments, compare_cases

MAGIC = 20240520
OTHER_GENERATORS = ["numpy.random", "random"]


def _tokens(trial: Trial, n: int) -> np.ndarray:
    """Different ids, of which the first does not fit in 15 bits."""
    tokens = trial.rng.choice(50_000, n, replace=False)
    tokens[0] = trial.rng.integers(50_000, 65_536)
    return tokens.astype(np.uint16)


def _shard(tokens: np.ndarray) -> bytes:
    return struct.pack(f"<3i1012x{len(tokens)}H", MAGIC, 1, len(tokens), *tokens.tolist())


@check("A0.write_tokens", points=3, difficulty=1, minutes=5, banned=["gpt2lib.data.write_shard"])
def write_tokens(trial: Trial) -> None:
    """A shard, byte for byte"""
    for n, dtype, stride in zip(trial.sizes(3, 5, 40), ("i8", "i4", "u2"), (1, 2, 1), strict=True):
        _write_case(trial, _tokens(trial, n).astype(dtype), stride)
    _write_case(trial, np.empty(0, dtype=np.int64), 1)


def _write_case(trial: Trial, array: np.ndarray, stride: int) -> None:
    path, tokens = trial.folder / "shard.bin", array[::stride]
    with trial.errors_mean(
        {
            "`file` is open already: write to it.": "not BufferedWriter",
            "Give `pack_header` each slot as an argument of its own.": "with a sequence",
            "The number in a type such as `<u2` counts bytes, not bits.": "16' not understood",
        }
    ):
        still_open, after = trial.probe(probes.write, path=path, tokens=array, stride=stride)
    if not still_open:
        trial.fail("it closed the file", mistake="The caller opened the file, and will close it.")
    trial.equal("its input, afterwards,", after, array)
    raw, n = path.read_bytes(), len(tokens)
    sizes = {
        "Nothing was written. The bytes go to `file.write`.": 0,
        "The tokens kept their own type. Convert them to 16 bits.": 1024 + tokens.nbytes,
        "Each token takes 4 bytes here, and should take 2.": 1024 + 4 * n,
        "The header is missing.": 2 * n,
        "The header has 256 slots, although only three are used.": 12 + 2 * n,
        "The tokens are missing.": 1024,
    }
    trial.equal(f"the size in bytes of a shard of {n} tokens", len(raw), 1024 + 2 * n, sizes)
    rest = [0] * 253
    headers = {
        "Slot 2 counts tokens, not bytes.": [MAGIC, 1, 2 * n, *rest],
        "The version is missing from slot 1.": [MAGIC, n, 0, *rest],
        "The count is missing from slot 2.": [MAGIC, 1, 0, *rest],
    }
    trial.equal("the header", struct.unpack("<256i", raw[:1024]), [MAGIC, 1, n, *rest], headers)
    swapped = {"These are big-endian. The low byte comes first.": tokens.astype("u2").byteswap()}
    trial.equal("tokens", np.frombuffer(raw, "<u2", offset=1024), tokens, swapped)


@check("A0.map_tokens", points=3, difficulty=1, minutes=5, banned=["gpt2lib.data.read_shard"])
def map_tokens(trial: Trial) -> None:
    """A shard's tokens, mapped read-only"""
    for n in (2 * int(trial.rng.integers(5, 50)), 2 * int(trial.rng.integers(50, 99)) + 1, 1):
        _map_case(trial, _tokens(trial, n))


def _map_case(trial: Trial, tokens: np.ndarray) -> None:
    path, raw = trial.folder / f"shard_{len(tokens)}.bin", _shard(tokens)
    path.write_bytes(raw)
    with trial.errors_mean({"A token takes two bytes.": "multiple of the data-type size"}):
        got = trial.probe(probes.read, path=path)
    if path.read_bytes() != raw:
        trial.fail("it changed the file", mistake="Map it in the mode that only reads.")
    mistakes = {
        "The header was read as tokens. Skip it.": np.frombuffer(raw, "<u2"),
        "`offset` is in bytes, and the header's 256 slots take 1,024.": np.frombuffer(
            raw, "<u2", offset=256
        ),
        "`offset` is in bytes, not in tokens.": np.frombuffer(raw, "<u2", offset=512),
        "These were read as signed, so ids above 32,767 came out negative.": tokens.view(np.int16),
        "These are single bytes. A token takes two.": np.frombuffer(raw, "u1", offset=1024),
        "These were read as big-endian. The low byte comes first.": tokens.byteswap(),
    }
    trial.equal("tokens", got["tokens"], tokens, mistakes)
    if not got["mapped"]:
        mistake = "The whole file was read into memory. Return the map itself, not a copy of it."
        trial.fail("the tokens are right, but they are not mapped", mistake=mistake)
    if got["writeable"]:
        mistake = "A stray assignment could change the data. Map it in the mode that only reads."
        trial.fail("the tokens can be written to", mistake=mistake)


@check("A0.cut_batch", points=5, difficulty=1, minutes=10)
def cut_batch(trial: Trial) -> None:
    """Inputs, and targets one token later"""
    B, T, start = trial.sizes(3)
    _batch_case(trial, _tokens(trial, (start + 2) * B * (T + 1)), start, B, T)
    _batch_case(trial, _tokens(trial, start + B * T + 1), start, T, B)  # ends with the shard
    _batch_case(trial, _tokens(trial, 2), 0, 1, 1)
    length = 4_000_000
    if trial.probe(probes.bytes_allocated_by_cut, length=length, start=start, B=B, T=T) > length:
        mistake = "It copies the whole shard for every batch. Slice first, and then convert."
        trial.fail("correct, but too slow: its cost grows with the shard", mistake=mistake)


def _batch_case(trial: Trial, tokens: np.ndarray, start: int, B: int, T: int) -> None:
    with trial.errors_mean(
        {
            "A batch reads B·T + 1 tokens from `start` on. Inputs and targets are B·T of them "
            "each.": "reshape",
            "A shard is read-only. Work on a copy of the part that you need.": "read-only",
        }
    ):
        got = trial.probe(probes.cut, tokens=tokens, start=start, B=B, T=T)
    b, t = np.indices((B, T))

    def at(places: np.ndarray) -> np.ndarray:
        return tokens.take(places, mode="clip")

    places = start + b * T + t
    inputs, targets = at(places), at(places + 1)
    mistakes = {
        "These are the targets. The inputs come first, and begin at `start`.": targets,
        "`start` was not used.": at(places - start),
        "`start` counts tokens, not batches.": at(places - start + start * B * T),
        "The rows are T + 1 apart here. A row's last target is the next row's first input.": at(
            places + b
        ),
        "The rows are B apart here. Each row holds T tokens.": at(start + b * B + t),
        "The tokens run down the columns here. They should run along the rows.": at(
            start + t * B + b
        ),
        "The shape is B rows of T tokens, not T rows of B.": inputs.reshape(T, B),
        "The tokens are still one flat row. Fold them into B rows.": inputs.ravel(),
    }
    trial.equal("inputs", got["inputs"], inputs, mistakes)
    mistakes = {
        "The targets are the inputs, unshifted: the model would learn to copy.": inputs,
        "The targets are shifted by a row. They should be one token later.": at(places + T),
        "Each row's last target has wrapped round. It is the token after the row.": np.roll(
            inputs, -1, axis=1
        ),
        "The very last target has wrapped round. Read one token more.": np.roll(inputs, -1),
    }
    trial.equal("targets", got["targets"], targets, mistakes)
    for name in ("inputs", "targets"):
        if got[name].dtype != np.int32:
            trial.fail(f"{name} is {got[name].dtype}", mistake="Convert both arrays to int32.")
    if got["shared"]:
        mistake = "They are two views of one array. Give each a copy of its own."
        trial.fail("inputs and targets share memory", mistake=mistake)


@check("A0.rank_offset", points=3, difficulty=1, minutes=5)
def rank_offset(trial: Trial) -> None:
    """Where each rank's batch starts"""
    B, T, W, k = trial.sizes(4, low=3)
    places = [(0, 0, 1), (k, 0, 1), (0, 1, W), (1, 0, W), *((k, r, W) for r in range(W))]
    cases: list[Case] = [
        {"sample": sample, "B": B, "T": T, "rank": rank, "world_size": world_size}
        for sample, rank, world_size in places
    ]
    results = [trial.call(**case).returned for case in cases]
    compare_cases(trial, cases, results, models.offset, models.OFFSET_SLIPS, as_arguments)
    if not all(isinstance(result, int) for result in results):
        trial.fail("the offset is not an int", mistake="A float cannot index an array.")


def _cursor(trial: Trial, sizes: list[int], shuffling: bool) -> dict[str, Any]:
    """A cursor in the middle of shard position 1. No shard stands at its own number."""
    order = np.roll(np.arange(len(sizes)), trial.rng.integers(1, len(sizes))).tolist()
    size = sizes[order[1]]
    return {
        "shard_order": order,
        "sample_order": np.roll(np.arange(size), trial.rng.integers(1, size)).tolist(),
        "shard_position": 1,
        "sample_position": int(trial.rng.integers(2, size)),
        "seed": int(trial.rng.integers(1000, 2**31)) if shuffling else None,
    }


def _describe(case: Case) -> str:
    fields = dict(case["fields"])
    generator = "no generator" if fields.pop("seed") is None else "a generator"
    others = {name: value for name, value in case.items() if name != "fields"}
    lines = [f"from a cursor with {generator}, and {as_arguments(fields)}"]
    return "\n".join([*lines, as_arguments(others)] if others else lines)


def _require_kinds(trial: Trial, kinds: dict[str, str], shuffling: bool) -> None:
    mistakes = {
        "NoneType": "`shuffle` and `set_state` work in place, and return None.",
        "list": "A saved list is not the thing that it was made from. Build that again.",
        "MT19937": "A cursor that does not shuffle has None for its generator.",
    }
    rng = "MT19937" if shuffling else "NoneType"
    wanted = {"shard_order": "int32 array", "sample_order": "int32 array", "rng": rng}
    for name, kind in kinds.items():
        if kind != wanted[name]:
            mistake = mistakes.get(kind, "Give each field the type that `Cursor` declares.")
            trial.fail(f"the type of {name} is {kind}, not {wanted[name]}", mistake=mistake)


@check("A0.enter_shard", points=6, difficulty=2, minutes=15, stretch=True, banned=OTHER_GENERATORS)
def enter_shard(trial: Trial) -> None:
    """Shards and samples shuffled in llm.c's order"""
    sizes = trial.sizes(5, low=4, high=11)
    visits = [(False, 2), (False, 0), (True, 3), (True, 4), *[(True, 0)] * 5]
    cases: list[Case] = [
        {"fields": _cursor(trial, sizes, shuffling), "sizes": sizes, "position": position}
        for shuffling, position in visits
    ]
    results = []
    for case in cases:
        with trial.errors_mean(
            {
                "A cursor that does not shuffle has no generator.": "'NoneType' object has no",
                "`shuffle` works in place, and returns None.": "'NoneType' object is not",
                "The orders are numpy arrays, not lists or ranges.": "1-D numpy array",
            }
        ):
            values, kinds = trial.probe(probes.enter, **case)
        _require_kinds(trial, kinds, shuffling=case["fields"]["seed"] is not None)
        results.append(values)
    compare_cases(trial, cases, results, models.enter, models.ENTERING_SLIPS, _describe)


@check("A0.next_sample", points=4, difficulty=2, minutes=10, banned=OTHER_GENERATORS)
def next_sample(trial: Trial) -> None:
    """Sample after sample, across shards and epochs"""
    sizes = trial.sizes(3, low=3, high=7)
    cases: list[Case] = [
        {"fields": _cursor(trial, sizes, shuffling), "sizes": sizes, "steps": 3 * sum(sizes)}
        for shuffling in (False, True)
    ]
    lone = {"shard_order": [0], "sample_order": [0], "shard_position": 0, "sample_position": 0}
    cases.append({"fields": lone | {"seed": None}, "sizes": [1], "steps": 3})
    with trial.errors_mean(
        {
            "A position ran off the end of its order. A shard is used up when the sample position "
            "reaches the length of the sample order, and after the last shard comes position 0.": (
                "IndexError"
            )
        }
    ):
        results = [trial.probe(probes.walk, **case) for case in cases]
    compare_cases(trial, cases, results, models.walk, models.WALKING_SLIPS, _describe)


@check(
    "A0.resume_cursor", points=4, difficulty=1, minutes=10, stretch=True, banned=OTHER_GENERATORS
)
def resume_cursor(trial: Trial) -> None:
    """A cursor restored, generator and all"""
    sizes = trial.sizes(4, low=5, high=11)
    cursors = [_cursor(trial, sizes, shuffling) for shuffling in (True, False, True)]
    cursors[-1]["sample_position"] = len(cursors[-1]["sample_order"])  # used up, but not yet left
    results = []
    for fields in cursors:
        with trial.errors_mean(
            {
                "A loader that does not shuffle saves None for its generator.": "has no len()",
                "The saved list is a generator's whole state, not a seed.": "'list' object cannot",
            }
        ):
            values, kinds, untouched = trial.probe(probes.resume, fields=fields)
        if not untouched:
            trial.fail("it changed its input state", mistake="The caller may resume from it again.")
        _require_kinds(trial, kinds, shuffling=fields["seed"] is not None)
        expected = models.resume(fields)
        if [name for name in expected if values[name] != expected[name]] == [probes.NEXT_DRAW]:
            trial.fail(
                "the generator does not carry on where it stopped",
                mistake="A newly seeded generator starts its stream again, and the order would go "
                "wrong at the next shard. Restore the saved state, and draw nothing from it.",
            )
        results.append(values)
    cases = [{"fields": fields} for fields in cursors]
    compare_cases(trial, cases, results, models.resume, models.RESUMING_SLIPS, _describe)
