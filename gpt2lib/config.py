"""The sizes of a GPT-2, and llm.c's short names for the usual ones."""

from dataclasses import asdict, dataclass
from numbers import Integral
from typing import ClassVar

# Layers: (channels, heads).
GPT2_SIZES = {
    6: (384, 6),
    12: (768, 12),
    24: (1024, 16),
    36: (1280, 20),
    48: (1600, 25),
    60: (1920, 30),
    72: (2880, 30),
    84: (3456, 36),
}
# Channels: (layers, heads).
GPT3_SIZES = {
    384: (6, 6),
    768: (12, 12),
    1024: (24, 16),
    1536: (24, 16),
    2048: (24, 16),
    2560: (32, 32),
    4096: (32, 32),
    12288: (96, 96),
}


@dataclass(frozen=True)
class Config:
    """The six numbers that fix every shape in the model, in the order of a model file's header."""

    architecture: ClassVar[str] = "gpt2"

    P: int  # positions: the longest sequence
    V: int  # tokens in the vocabulary
    L: int  # layers
    NH: int  # attention heads
    C: int  # channels
    Vp: int  # rows of the embedding table: V, padded to a size that suits the hardware

    def __post_init__(self) -> None:
        for name, size in asdict(self).items():
            if not isinstance(size, Integral) or int(size) < 1:
                raise ValueError(f"{name} must be a positive whole number, not {size!r}")
        if self.C % self.NH:
            raise ValueError(f"C={self.C} channels cannot be shared evenly by NH={self.NH} heads")
        if self.Vp < self.V:
            raise ValueError(f"the padded vocabulary Vp={self.Vp} is smaller than V={self.V}")

    @staticmethod
    def from_descriptor(descriptor: str) -> "Config":
        """`d12` or `gpt2:d12` is GPT-2 with 12 layers; `gpt3:c768` is GPT-3 with 768 channels."""
        for L, (C, NH) in GPT2_SIZES.items():
            if descriptor in (f"d{L}", f"gpt2:d{L}"):
                return Config(P=1024, V=50257, L=L, NH=NH, C=C, Vp=50304)
        for C, (L, NH) in GPT3_SIZES.items():
            if descriptor == f"gpt3:c{C}":
                return Config(P=2048, V=50257, L=L, NH=NH, C=C, Vp=50304)
        known = [f"d{L}" for L in GPT2_SIZES] + [f"gpt3:c{C}" for C in GPT3_SIZES]
        raise ValueError(f"{descriptor!r} describes no model; choose from {', '.join(known)}")
