"""The loader's order on numpy's Mersenne Twister, and with the mistakes that people make."""

from typing import Any

import numpy as np

from gpt2course.lessons.a0_loader.probes import NEXT_DRAW, POSITIONS, SAMPLES

OFFSET_SLIPS = {
    "no rank": "`rank` is not used, so every rank would train on the same batch.",
    "no world": "A sample holds a batch for each of the `world_size` ranks, not just one.",
    "plus one": "Batches are B·T tokens apart. The extra token that each reads is only a target.",
    "in batches": "This counts batches. The offset is in tokens.",
    "no B": "A batch has B rows of T tokens, not one row.",
    "rank in rows": "Each earlier rank takes a whole batch, not one row.",
    "rank in tokens": "Each earlier rank takes a whole batch, not one token.",
    "sample in batches": "The earlier samples are counted in batches here, and not in tokens.",
}


def offset(sample: int, B: int, T: int, rank: int, world_size: int, slip: str = "") -> int:
    before = sample * world_size
    wrong = {
        "no rank": before * B * T,
        "no world": (sample + rank) * B * T,
        "plus one": (before + rank) * (B * T + 1),
        "in batches": before + rank,
        "no B": (before + rank) * T,
        "rank in rows": before * B * T + rank * T,
        "rank in tokens": before * B * T + rank,
        "sample in batches": before + rank * B * T,
    }
    return wrong.get(slip, before * B * T + rank * B * T)


class _Cursor:
    """Starts from the same fields as the probes' cursor, with one number already drawn."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.shards, self.samples = list(fields["shard_order"]), list(fields["sample_order"])
        self.shard_at, self.sample_at = fields["shard_position"], fields["sample_position"]
        self.rng = None if fields["seed"] is None else np.random.RandomState(fields["seed"])
        self.draw()

    def draw(self) -> int | None:
        return None if self.rng is None else int(self.rng.randint(2**32, dtype=np.uint32))

    def shuffled(self, items: list[int]) -> list[int]:
        items = list(items)
        for i in reversed(range(1, len(items))):
            if (word := self.draw()) is not None:
                j = word % (i + 1)
                items[i], items[j] = items[j], items[i]
        return items

    def enter(self, sizes: list[int], position: int, slip: str = "") -> None:
        before = self.shards
        if slip == "samples first":
            self.samples = self.shuffled(list(range(sizes[before[position]])))
        if self.rng is not None and (slip == "always" or (position == 0 and slip != "never")):
            self.shards = self.shuffled(sorted(before) if slip == "sorted" else before)
        if slip != "samples first":
            wrong = {"by position": position, "size first": before[position]}
            fresh = list(range(sizes[wrong.get(slip, self.shards[position])]))
            self.samples = fresh if slip == "in order" else self.shuffled(fresh)
        self.shard_at = self.shard_at if slip == "shard position" else position
        self.sample_at = self.sample_at if slip == "sample position" else 0

    def values(self) -> dict[str, Any]:
        return {
            "shard_order": self.shards,
            "sample_order": self.samples,
            "shard_position": self.shard_at,
            "sample_position": self.sample_at,
            NEXT_DRAW: self.draw(),
        }


ENTERING_SLIPS = {
    "always": "The shard order is shuffled at every position, so an epoch would repeat some "
    "shards and miss others. Shuffle it only at position 0.",
    "never": "The shard order is never shuffled. Position 0 begins an epoch, in a new order.",
    "sorted": "This shuffles a fresh 0, 1, 2, … of the shards. Shuffle the order as it stands.",
    "by position": "`sizes` goes by a shard's number, not by its position in the shard order.",
    "size first": "The size was looked up before the shard order was shuffled.",
    "samples first": "The samples were shuffled before the shards. The shard order comes first.",
    "in order": "The new sample order was not shuffled.",
    "shard position": "The new position was not recorded in the cursor.",
    "sample position": "The sample position was not set back to 0.",
}


def enter(fields: dict[str, Any], sizes: list[int], position: int, slip: str = "") -> Any:
    cursor = _Cursor(fields)
    cursor.enter(sizes, position, slip)
    return cursor.values()


WALKING_SLIPS = {
    "eager": "The samples are right, but a shard is left as soon as its last one is handed out. "
    "Leave it at the start of the next call.",
    "shard position": "This is the shard's position. Return its number, from the shard order.",
    "sample position": "This is the sample's position. Return its number, from the sample order.",
    "positions": "These are the cursor's positions. Return what the two orders hold there.",
    "swapped": "The shard comes first, and then the sample.",
    "stuck": "The sample position never advances.",
    "early": "A shard is left while it still has one sample to give.",
    "same shard": "A shard that is used up is entered again. Move on to the next position.",
    "stale shard": "The shard's number was read before the cursor moved to the next shard.",
}


def walk(fields: dict[str, Any], sizes: list[int], steps: int, slip: str = "") -> Any:
    cursor = _Cursor(fields)

    def leave_if_used_up() -> None:
        if cursor.sample_at >= len(cursor.samples) - (slip == "early"):
            cursor.enter(sizes, (cursor.shard_at + (slip != "same shard")) % len(sizes))

    samples, positions = [], []
    for _ in range(steps):
        stale = cursor.shards[cursor.shard_at]
        leave_if_used_up()
        shard, sample = cursor.shards[cursor.shard_at], cursor.samples[cursor.sample_at]
        wrong = {
            "shard position": (cursor.shard_at, sample),
            "sample position": (shard, cursor.sample_at),
            "positions": (cursor.shard_at, cursor.sample_at),
            "swapped": (sample, shard),
            "stale shard": (stale, sample),
        }
        samples.append(wrong.get(slip, (shard, sample)))
        cursor.sample_at += slip != "stuck"
        if slip == "eager":
            leave_if_used_up()
        positions.append((cursor.shard_at, cursor.sample_at))
    return {SAMPLES: samples, POSITIONS: positions}


RESUMING_SLIPS = {
    "shard start": "This goes back to the start of the shard, and would repeat its samples.",
    "positions": "The two positions have changed places.",
    "orders": "The two orders have changed places.",
    "sorted": "The sample order was made afresh. Restore the saved one.",
}


def resume(fields: dict[str, Any], slip: str = "") -> Any:
    cursor = _Cursor(fields)
    if slip == "shard start":
        cursor.sample_at = 0
    elif slip == "positions":
        cursor.shard_at, cursor.sample_at = cursor.sample_at, cursor.shard_at
    elif slip == "orders":
        cursor.shards, cursor.samples = cursor.samples, cursor.shards
    elif slip == "sorted":
        cursor.samples.sort()
    return cursor.values()
