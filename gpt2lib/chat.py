"""`python -m gpt2lib.chat`: a conversation with a model tuned to answer. Ctrl-D ends it."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from gpt2lib.console import command, status_of
from gpt2lib.conversations import ChatFormat, Message
from gpt2lib.data import Sampler
from gpt2lib.decoding import Generation, Reader
from gpt2lib.generate import add_device_flags, open_reader
from gpt2lib.inputs import ModelTokenizer, find_model, find_tokenizer, locate


class Chat:
    """The messages so far. The model reads only what its KV cache does not hold already."""

    def __init__(
        self, reader: Reader, tokenizer: ModelTokenizer, system: str | None = None
    ) -> None:
        self.tokenizer, self.format = tokenizer, ChatFormat(tokenizer)
        self._system = [] if system is None else [{"role": "system", "content": system}]
        self.messages: list[Message] = []
        self._generation = Generation(reader)

    def _prompt(self, messages: list[Message], count: int) -> list[int]:
        """With as many of the latest turns as leave room for an answer."""
        P = self._generation.reader.config.P
        for first in range(0, len(messages), 2):
            prompt = self.format.prompt(self._system + messages[first:])
            if len(prompt) + min(count, P // 2) <= P:
                break
        if len(prompt) >= P:
            raise ValueError(f"that message takes {len(prompt):,} tokens, and the model sees {P:,}")
        return prompt

    def answer(self, question: str, count: int, sampler: Sampler) -> Iterator[str]:
        """The answer, piece by piece, in at most `count` tokens. What was yielded is remembered."""
        question.encode()  # raises a plain error for bytes that were not text
        asked = [*self.messages, {"role": "user", "content": question}]
        prompt, generation = self._prompt(asked, count), self._generation
        pairs = zip(prompt, generation.tokens, strict=False)
        same = next((i for i, (new, old) in enumerate(pairs) if new != old), len(prompt))
        generation.rewind(min(same, len(generation.tokens)))
        generation.feed(prompt[len(generation.tokens) :])
        self.messages = [*asked, {"role": "assistant", "content": ""}]
        tokens = generation.sample(count, sampler, stop=self.format.ends)
        for text in self.tokenizer.stream(prompt, tokens):
            self.messages[-1]["content"] += text
            yield text

    @property
    def finished(self) -> bool:
        """Whether the model ended its latest answer itself."""
        return self._generation.tokens[-1] in self.format.ends


def _typed() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  (it gives `input` the arrow keys)
    while True:
        try:
            yield input("> ")
        except EOFError:
            print()
            return


def _converse(args: argparse.Namespace) -> None:
    sampler = Sampler(args.seed, args.temperature, args.top_k)
    model = locate(args.model)
    config, flat, _ = find_model(model)
    tokenizer = find_tokenizer(None, model, config.V)
    chat = tokenizer and Chat(open_reader(args, config, flat), tokenizer, args.system)
    if not chat or not chat.format.its_own:
        raise ValueError(
            f"{args.model}: has no chat template, so it was not tuned to answer. gpt2lib.generate "
            "lets it continue a text, and gpt2lib.tune teaches it to answer"
        )
    interactive = not args.messages and sys.stdin.isatty()
    piped = (line.rstrip("\r\n") for line in sys.stdin)
    for question in filter(str.strip, args.messages or (_typed() if interactive else piped)):
        try:
            for text in chat.answer(question, args.tokens, sampler):
                print(text, end="", flush=True)
            print(flush=True)
            if not chat.finished:
                print(f"(cut off at {args.tokens} tokens; -n allows more)", file=sys.stderr)
        except (KeyboardInterrupt, ValueError) as error:  # at a keyboard, the conversation goes on
            if not interactive:
                raise
            print(f"error: {error}" if isinstance(error, ValueError) else "", file=sys.stderr)


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m gpt2lib.chat", description=__doc__)
    parser.add_argument("messages", nargs="*", help="your turns; default: a line each, as typed")
    parser.add_argument("-e", "--model", required=True, help="a Hugging Face name or folder")
    parser.add_argument("--system", help="what the model is told before the conversation")
    parser.add_argument("-n", "--tokens", type=int, default=256, help="in an answer (default: 256)")
    parser.add_argument("--temperature", type=float, default=0.0, help="default: 0, the likeliest")
    parser.add_argument("--top-k", type=int, help="choose among only this many")
    parser.add_argument("--seed", type=int, default=1337, help="default: 1337")
    add_device_flags(parser)
    args = parser.parse_args(argv)
    if args.tokens < 1:
        parser.error("--tokens must be at least 1")
    return status_of(lambda: _converse(args))


if __name__ == "__main__":
    sys.exit(main())
