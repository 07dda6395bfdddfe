"""GPT-2 on the CPU: the model, its fast operations, and generation."""

from gpt2lib.cpu.model import GPT2

__all__ = ["GPT2"]
