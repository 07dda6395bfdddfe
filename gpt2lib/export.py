"""`python -m gpt2lib.export MODEL FOLDER`: a model as a folder that `transformers` loads."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from gpt2lib import paths
from gpt2lib.console import command
from gpt2lib.huggingface import save_huggingface
from gpt2lib.training.inputs import find_model

GPT2_VOCABULARY = 50257
TOKENIZER_FILES = ("vocab.json", "merges.txt", "tokenizer.json")


def export(model: str, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder}: is not empty, and nothing in it will be overwritten")
    config, flat, _ = find_model(model)
    folder.mkdir(parents=True, exist_ok=True)
    save_huggingface(folder, config, flat)
    if config.V == GPT2_VOCABULARY and (gpt2 := paths.find("gpt2")):
        for name in TOKENIZER_FILES:
            if (gpt2 / name).is_file():
                shutil.copyfile(gpt2 / name, folder / name)


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m gpt2lib.export", description=__doc__)
    parser.add_argument("model", help="as for the trainer's -e, or a run's -o")
    parser.add_argument("folder", type=Path, help="new or empty")
    args = parser.parse_args(argv)
    try:
        export(args.model, args.folder)
    except (OSError, ValueError, NotImplementedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"wrote {', '.join(sorted(path.name for path in args.folder.iterdir()))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
