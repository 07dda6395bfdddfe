"""The times of all-reduce that benchmarks/ranks.py recorded."""

import json
from pathlib import Path


def recorded_all_reduce() -> tuple[str, str, dict[int, dict[str, list[float]]]]:
    """What the ranks ran on, the command, and the bytes and seconds for each number of ranks."""
    record = json.loads(Path(__file__).with_name("ranks.json").read_bytes())
    jobs = {int(W): job for W, job in record["results"].items() if int(W) > 1}
    cards = " and ".join(sorted({name for job in jobs.values() for name in job["cards"]}))
    sharing = [W for W, job in jobs.items() if job["shared"]]
    if not sharing:
        title = f"NCCL, a card for each rank\n{cards}"
    elif 2 in sharing:
        title = f"NCCL, ranks sharing one card\nover a socket ({cards})"
    else:
        title = f"NCCL, sharing cards from {min(sharing)} ranks\nover a socket ({cards})"
    return title, record["command"], {W: job["all_reduce"] for W, job in jobs.items()}
