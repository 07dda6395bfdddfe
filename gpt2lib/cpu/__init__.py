"""GPT-2 on the CPU: the operations, plain and fast, and the model that runs them."""

from gpt2lib.cpu.model import GPT2

__all__ = ["GPT2"]
