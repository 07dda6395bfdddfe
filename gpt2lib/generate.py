"""`python -m gpt2lib.generate`: text from a model, printed as it is chosen."""

import argparse
import sys
from collections.abc import Sequence

import numpy as np

from gpt2lib.arrays import to_device
from gpt2lib.config import Config
from gpt2lib.console import command, status_of
from gpt2lib.cpu.model import GPT2, OPERATION_SETS
from gpt2lib.cuda.device import card, choose_precision
from gpt2lib.data import Sampler
from gpt2lib.decoding import Generation, Reader, try_on_gpu
from gpt2lib.inputs import find_model, find_tokenizer, locate


def add_device_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), help="default: the GPU, if there is one"
    )
    parser.add_argument("--ops", choices=OPERATION_SETS, help="on the CPU; plain compiles nothing")
    parser.add_argument(
        "--precision", choices=("fp32", "bf16"), help="on the GPU; default: fp32, as on the CPU"
    )


def open_reader(args: argparse.Namespace, config: Config, flat: np.ndarray) -> Reader:
    """As the flags of `add_device_flags` ask. With no GPU, `--device cuda` runs on ptxsim."""
    wants_cpu = args.device == "cpu" or args.ops
    if args.device != "cuda" and args.precision != "bf16":
        reader = try_on_gpu(config, flat) if not wants_cpu and card() else None
        return reader or GPT2(config, flat, ops=args.ops or "fast").reader()
    if wants_cpu or not (args.device or card()):
        raise ValueError("--ops is for the CPU, and --precision bf16 needs --device cuda")
    from ml_dtypes import bfloat16

    from gpt2lib.cuda.generation import CudaReader

    if choose_precision(args.precision or "fp32", card()) == "bf16":
        flat = flat.astype(bfloat16)
    try:
        return CudaReader(config, to_device(flat) if card() else flat)
    except MemoryError:
        raise ValueError(
            "the model and its cache do not fit on the GPU; use --device cpu"
        ) from None


def _generate(args: argparse.Namespace) -> None:
    sampler = Sampler(args.seed, args.temperature, args.top_k)
    model = locate(args.model)
    config, flat, _ = find_model(model)
    tokenizer = find_tokenizer(args.tokenizer, model, config.V)
    if tokenizer is None:
        raise ValueError(
            f"{model}: came with no tokenizer. Name the one that it was trained "
            "with: --tokenizer FILE, or --tokenizer gpt2"
        )
    prompt = tokenizer.encode(args.prompt)
    if not prompt:
        if tokenizer.start is None:
            raise ValueError(f"{tokenizer.path}: has no token to start a text with; give a prompt")
        prompt = [tokenizer.start]
    if len(prompt) > config.P:
        print(f"the model sees the last {config.P} of {len(prompt)} tokens", file=sys.stderr)
    reader = open_reader(args, config, flat)
    print(args.prompt, end="", flush=True)
    generation = Generation(reader, prompt)
    tokens = generation.sample(args.tokens, sampler, stop=() if args.ignore_eos else tokenizer.ends)
    for text in tokenizer.stream(prompt, tokens):
        if text:
            print(text, end="", flush=True)
    print()


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m gpt2lib.generate", description=__doc__)
    parser.add_argument("prompt", nargs="?", default="", help="the text to continue")
    parser.add_argument("-e", "--model", help="as for the trainer, or a run's -o; default: GPT-2")
    parser.add_argument("--tokenizer", help="as for the trainer; default: the model's own")
    parser.add_argument("-n", "--tokens", type=int, default=64, help="at most (default: 64)")
    parser.add_argument("--ignore-eos", action="store_true", help="go on past end-of-text")
    parser.add_argument("--temperature", type=float, default=1.0, help="0 takes the likeliest")
    parser.add_argument("--top-k", type=int, help="choose among only this many")
    parser.add_argument("--seed", type=int, default=1337, help="default: 1337")
    add_device_flags(parser)
    args = parser.parse_args(argv)
    if args.tokens < 0:
        parser.error("--tokens cannot be negative")
    return status_of(lambda: _generate(args))


if __name__ == "__main__":
    sys.exit(main())
