"""`python -m gpt2lib.export MODEL FOLDER`: a model as a folder that `transformers` loads."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from gpt2lib.console import command
from gpt2lib.huggingface import save_huggingface
from gpt2lib.inputs import find_model, find_tokenizer, locate, special_ids, write_files


def export(model: str, folder: Path, tokenizer_name: str | None = None) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder}: is not empty, and nothing in it will be overwritten")
    model = locate(model)
    config, flat, _ = find_model(model)
    tokenizer = find_tokenizer(tokenizer_name, model, config.V)
    folder.mkdir(parents=True, exist_ok=True)
    if tokenizer:
        write_files(folder, tokenizer.huggingface_files())
        special = tokenizer.special
    else:
        print(f"{model} came with no tokenizer: --tokenizer adds one", file=sys.stderr)
        special = special_ids(Path(model))
    save_huggingface(folder, config, flat, special)


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m gpt2lib.export", description=__doc__)
    parser.add_argument("model", help="as for the trainer's -e, or a run's -o")
    parser.add_argument("folder", type=Path, help="new or empty")
    parser.add_argument("--tokenizer", help="as for the trainer; default: the model's own")
    args = parser.parse_args(argv)
    try:
        export(args.model, args.folder, args.tokenizer)
    except (OSError, ValueError, NotImplementedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"wrote {', '.join(sorted(path.name for path in args.folder.iterdir()))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
