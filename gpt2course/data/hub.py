"""GPT-2's files, from Hugging Face."""

import os
import shutil
import tempfile
from pathlib import Path

from gpt2course.data.store import (
    TIMEOUT_SECONDS,
    Known,
    Unavailable,
    locked,
    one_line,
    places,
    require_online,
)
from gpt2lib.files import atomic_folder

REPOSITORY = "openai-community/gpt2"
REVISION = "607a30d783dfa663caf39e06633721c8d4cfcd7e"
FOLDER = "gpt2"
SIZES_AND_CHECKSUMS = {
    "config.json": (665, "0daed7749b4f02b8f76240d5444551d7b08712dab4d0adb8239c56ba823bb7b4"),
    "vocab.json": (1042301, "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783"),
    "merges.txt": (456318, "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5"),
    "tokenizer.json": (1355256, "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6"),
    "model.safetensors": (
        548105171,
        "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
    ),
}
FILES = {name: Known(name, *facts) for name, facts in SIZES_AND_CHECKSUMS.items()}


def is_whole(folder: Path, checksum: bool = False) -> bool:
    """Sizes only, unless asked: reading half a gigabyte would slow every notebook's start."""
    return all(known.is_at(folder / name, checksum) for name, known in FILES.items())


def find_gpt2() -> Path | None:
    """The folder of the real GPT-2, if it is on this machine. Never downloads or prints."""
    return next((folder for folder in places(FOLDER) if is_whole(folder)), None)


def download(known: Known, folder: Path) -> Path:
    """Fetch one file into `folder`, with a progress bar. A bad one is not kept."""
    require_online(f"{FOLDER}/{known.name}")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    path = folder / known.name
    path.unlink(missing_ok=True)
    endpoint = os.environ.get("HF_ENDPOINT")
    try:
        # With no network this fails at once, whereas the download would keep trying.
        url = hf_hub_url(REPOSITORY, known.name, revision=REVISION, endpoint=endpoint)
        get_hf_file_metadata(url, token=False, timeout=TIMEOUT_SECONDS)
        hf_hub_download(
            REPOSITORY,
            known.name,
            revision=REVISION,
            local_dir=folder,
            endpoint=endpoint,
            token=False,
        )
    except Exception as error:  # the types vary with the HTTP client that huggingface_hub uses
        raise Unavailable(
            f"{FOLDER}/{known.name}: could not be fetched from {REPOSITORY} ({one_line(error)})"
        ) from error
    if not known.is_at(path):
        path.unlink(missing_ok=True)
        raise Unavailable(f"{FOLDER}/{known.name}: the download failed its checksum: discarded")
    return path


def fetch_gpt2(verify: bool = False) -> Path:
    """The folder of the real GPT-2, fetching what is missing. With `verify`, read every byte."""
    for folder in places(FOLDER):
        if is_whole(folder, checksum=verify):
            return folder
    with locked(FOLDER) as folder:
        if is_whole(folder, checksum=True):  # another process fetched it while we waited
            return folder
        with atomic_folder(folder, amend=True) as draft:
            for name, known in FILES.items():
                if not known.is_at(draft / name):
                    download(known, draft)
            shutil.rmtree(draft / ".cache", ignore_errors=True)  # huggingface_hub's own notes
        return folder


def fetch_vocab_json() -> bytes:
    """GPT-2's vocab.json, without waiting for the weights."""
    known = FILES["vocab.json"]
    for folder in places(FOLDER):
        if known.is_at(folder / known.name):
            return (folder / known.name).read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        return download(known, Path(scratch)).read_bytes()
