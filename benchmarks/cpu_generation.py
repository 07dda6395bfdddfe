"""Time greedy generation by GPT-2 124M on the CPU: gpt2lib, and Hugging Face's transformers.

    python benchmarks/cpu_generation.py [--rounds 5]

Each side continues one prompt by 128 tokens, in float32 and with a KV cache. transformers runs with
each of its two caches, and the faster is the peer. All must choose the same tokens.
"""

import argparse

from cpu_turns import Work, report, take_turns
from recording import processor

from gpt2course import data
from gpt2lib.data import Sampler, Tokenizer

PROMPT, TOKENS = "The best way to learn how a language model works is", 128
PEERS = ("transformers dynamic", "transformers static")


def prepare(side: str) -> Work:
    folder, prompt = data.gpt2_folder(), Tokenizer.load(data.tokenizer_file()).encode(PROMPT)
    if side not in PEERS:
        from gpt2lib.cpu import GPT2

        model = GPT2.load(folder, ops=side)
        return lambda: list(model.generate(prompt, TOKENS, Sampler(temperature=0)))

    import torch
    import transformers

    peer = transformers.GPT2LMHeadModel.from_pretrained(folder, attn_implementation="sdpa")
    settings = transformers.GenerationConfig(
        max_new_tokens=TOKENS, do_sample=False, pad_token_id=0, cache_implementation=side.split()[1]
    )
    ids = torch.tensor([prompt])
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def run() -> list[int]:
        with torch.inference_mode():
            return list(peer.generate(**inputs, generation_config=settings)[0, -TOKENS:].tolist())

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="timed runs for each side")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not data.find_gpt2():
        parser.error("this needs GPT-2's weights: run `gpt2course data`")

    sides = take_turns(
        ("fast", *PEERS), prepare, lambda runs: all(run == runs[0] for run in runs), args.rounds
    )
    print(f"GPT-2 124M, {TOKENS} tokens, float32; {processor()}; median of {args.rounds} runs")
    report(sides, min(PEERS, key=lambda peer: sides[peer]["median_seconds"]))


if __name__ == "__main__":
    main()
