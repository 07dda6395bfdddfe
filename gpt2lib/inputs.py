"""Finding the model, the shards and the tokenizer that the flags name or leave to the defaults."""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from gpt2lib import cpu, model_tokenizer, paths
from gpt2lib.config import Config
from gpt2lib.files import read_header
from gpt2lib.huggingface import INDEX, WEIGHTS, parts_in
from gpt2lib.model_tokenizer import ModelTokenizer
from gpt2lib.modelfile import BFLOAT16, MAGIC, load_model
from gpt2lib.training.folder import RunFolder

_GPT2 = ("gpt2", "openai-community/gpt2")
_DESCRIPTOR = re.compile(r"(gpt2:)?d\d+|gpt3:c\d+")
_HUB_NAME = re.compile(r"gpt2(-\w+)?|distilgpt2|[\w-]+/[\w.-]+(?<!\.bin)")


def default_file(llmc_path: str, name: str) -> Path:
    """Where llm.c would look; failing that the course's copy, which is fetched if need be."""
    if Path(llmc_path).exists():
        return Path(llmc_path)
    if paths.find(name) is None and importlib.util.find_spec("gpt2course"):
        subprocess.run([sys.executable, "-m", "gpt2course", "data"], check=False)
    if (path := paths.find(name)) is None:
        raise FileNotFoundError(
            f"{name} is not on this machine and could not be fetched. "
            "Name your own model and shards with -e, -i and -j"
        )
    return path


def default_shard(split: str) -> str:
    name = f"tiny_shakespeare_{split}.bin"
    return str(default_file(f"dev/data/tinyshakespeare/{name}", name))


def _download(name: str) -> Path:
    """The folder of a model on Hugging Face, with its weights and its tokenizer."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        folder = Path(hf_hub_download(name, "config.json")).parent
        try:
            hf_hub_download(name, WEIGHTS)
        except EntryNotFoundError:
            for part in parts_in(Path(hf_hub_download(name, INDEX))):
                hf_hub_download(name, part)
        for file in model_tokenizer.HUGGING_FACE_FILES:
            with suppress(EntryNotFoundError):
                hf_hub_download(name, file)
        return folder
    except Exception as error:  # the types vary with the HTTP client that huggingface_hub uses
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise FileNotFoundError(
            f"{name}: there is no such file or folder, and Hugging Face did not give it ({cause})"
        ) from None


def described(name: str | None) -> Config | None:
    """The sizes, if the name asks for a model from random weights."""
    if name and _DESCRIPTOR.fullmatch(name) and not Path(name).exists():
        return Config.from_descriptor(name)
    return None


def locate(name: str | None) -> str:
    """What -e names, as a descriptor or a path on this machine. A model is fetched if need be."""
    if not name:
        return str(default_file("gpt2_124M_bf16.bin", "gpt2"))
    path = Path(name).expanduser()
    in_a_folder = path.parent.name and path.parent.is_dir()
    if path.exists() or in_a_folder or described(name) or not _HUB_NAME.fullmatch(name):
        return str(path)
    return str(default_file("gpt2", "gpt2") if name in _GPT2 else _download(name))


def find_model(name: str | None) -> tuple[Config, np.ndarray, str | None]:
    """The sizes, the float32 parameters, and the precision if an llm.c file states one.

    A run's folder stands for its newest checkpoint.
    """
    if config := described(name):
        return config, cpu.GPT2(config, ops="plain").flat_params, None
    path = Path(locate(name))
    if path.is_dir() and (steps := RunFolder(path).steps()):
        path = RunFolder(path).model(steps[-1])
    config, flat = load_model(path)
    if path.is_dir() or path.suffix == ".safetensors":
        return config, flat, None
    return config, flat, "bf16" if read_header(path, MAGIC, (3, 5))[1] == BFLOAT16 else "fp32"


def find_tokenizer(
    name: str | None, model: str, V: int, shards: Iterable[Path] = ()
) -> ModelTokenizer | None:
    """The one that --tokenizer names; or else that of the located model, or of its shards."""
    if described(model):  # fresh weights can learn any tokens, and are shaped for GPT-2's
        return model_tokenizer.choose(name, None, V, shards) or model_tokenizer.gpt2()
    return model_tokenizer.choose(name, model_tokenizer.of_model(Path(model)), V, shards)
