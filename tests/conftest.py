"""What all the tests share: golden numbers, GPT-2's weights, and repeatable property tests."""

import json
from pathlib import Path
from typing import Any

import pytest
from hypothesis import HealthCheck, settings

from gpt2course.data import find_gpt2

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,  # the first example may wait for numba's compiler
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def goldens() -> dict[str, Any]:
    """Numbers recorded from llm.c and PyTorch."""
    return json.loads(Path(__file__).with_name("goldens.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def gpt2_folder() -> Path:
    """Hugging Face's GPT-2, if it is on this machine."""
    folder = find_gpt2()
    if folder is None:
        pytest.skip("GPT-2's weights are not on this machine; `gpt2course data` fetches them")
    return folder


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that the other worker has the rest to do meanwhile."""
    items.sort(key=lambda item: "the whole course" not in item.name)
