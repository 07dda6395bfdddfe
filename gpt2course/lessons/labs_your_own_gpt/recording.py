"""The GPU run that benchmarks/own_gpu.py recorded."""

import json
from pathlib import Path
from typing import Any

RECORD = Path(__file__).with_name("own_gpt.json")


def recorded_run() -> dict[str, Any]:
    return dict(json.loads(RECORD.read_bytes()))
