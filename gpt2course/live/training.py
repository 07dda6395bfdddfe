"""Live figures of a training run: what ranks send, what they keep, and how fast they learn."""

from itertools import product
from typing import Any

from gpt2course.live.frame import LiveFigure

# An array's name, its bytes for each parameter in fp32 and in bf16, and who holds it.
_ARRAYS = [
    ("weights", 4, 2, "all"),
    ("gradients", 4, 4, "all"),
    ("masters", 0, 4, "owner"),
    ("m and v", 8, 8, "owner"),
    ("summed gradients", 4, 4, "shard"),  # exists only when the optimiser is sharded
]
_TOTALS, _WARMUPS, _FLOORS = (60, 90, 120), (0, 5, 20), (0, 0.1, 0.5)


def _ring_steps(W: int) -> list[dict[str, Any]]:
    """After each step: bit r of held[rank][k] says that rank r's part is in that slice."""
    held = [[1 << rank] * W for rank in range(W)]
    steps: list[dict[str, Any]] = [{"held": held, "sent": []}]
    for step in range(2 * (W - 1)):
        sent = [(k, (k + 1 + step) % W) for k in range(W)]  # each slice, and who sends it
        before, held = held, [list(row) for row in held]
        for k, sender in sent:
            held[(sender + 1) % W][k] |= before[sender][k]
        steps.append({"held": held, "sent": sent})
    return steps


def ring_all_reduce() -> LiveFigure:
    """Reduce-scatter and then all-gather on a ring of two to six ranks, a step at a time."""
    return LiveFigure(
        "ring_all_reduce",
        "All-reduce on a ring",
        "Follow one slice round. Then add ranks: how much does each send?",
        "Ranks in a ring, and a table of whose numbers each slice of each rank holds. Running "
        "totals go round until each owner has its sum. Then the sums go round to everyone.",
        {W: _ring_steps(W) for W in range(2, 7)},
    )


def zero_memory() -> LiveFigure:
    """What one rank keeps of each of GPT-2's four sizes, with and without ZeRO-1."""
    from gpt2lib.config import Config
    from gpt2lib.gpt2 import parameter_shapes, total_size

    configs = [Config.from_descriptor(f"d{L}") for L in (12, 24, 36, 48)]
    return LiveFigure(
        "zero_memory",
        "Memory under ZeRO-1",
        "Double the ranks, again and again. What never shrinks?",
        "The arrays of a training run as bands, whose area is their memory. A rank keeps all of "
        "the weights and gradients, but only its own slice of the optimiser's state.",
        {
            "sizes": [int(total_size(parameter_shapes(config))) for config in configs],
            "arrays": [
                {"name": name, "fp32": fp32, "bf16": bf16, "holder": holder}
                for name, fp32, bf16, holder in _ARRAYS
            ],
        },
    )


def schedules() -> LiveFigure:
    """The library's four schedules, and the loss that each reaches on a noisy quadratic."""
    from gpt2lib.training.stability import SCHEDULES, learning_rate

    thousandths = {
        f"{total},{warmup},{floor}": {
            name: [round(learning_rate(name, s, 1000, warmup, total, floor)) for s in range(total)]
            for name in SCHEDULES
        }
        for total, warmup, floor in product(_TOTALS, _WARMUPS, _FLOORS)
    }
    return LiveFigure(
        "schedules",
        "Learning-rate schedules",
        "Find the best peak for a constant rate. Can decay beat it?",
        "Four schedules of the learning rate, and the loss that each gives on a noisy problem. A "
        "constant rate stalls at a level set by the noise, and a decaying one goes below it.",
        {
            "total": _TOTALS,
            "warmup": _WARMUPS,
            "floor": _FLOORS,
            "names": SCHEDULES,
            "thousandths": thousandths,
        },
    )
