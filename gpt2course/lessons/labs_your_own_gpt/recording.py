"""The GPU run that benchmarks/own_gpu.py recorded."""

import json
from typing import Any

from gpt2course import layout

RECORD = layout.PACKAGE / "recorded" / "own_gpt.json"


def recorded_run() -> dict[str, Any]:
    return dict(json.loads(RECORD.read_bytes()))
