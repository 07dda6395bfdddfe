"""What the checks of A2/03_training share."""

from collections.abc import Mapping

# Each of these already does the work of the notebook's exercises.
SHORT_CUTS = (
    "gpt2lib.architecture",
    "gpt2lib.cpu.model",
    "gpt2lib.cpu.GPT2",
    "gpt2lib.test",
)

IN_A_BLOCK = (
    *("ln1w", "ln1b", "qkvw", "qkvb", "attprojw", "attprojb"),
    *("ln2w", "ln2b", "fcw", "fcb", "fcprojw", "fcprojb"),
)


def shapes_of(sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
    """The 16 tensors' shapes. gpt2lib's own list of them may be a student's."""
    L, C = sizes["L"], sizes["C"]
    weights = {
        "ln1": (C,),
        "qkv": (3 * C, C),
        "attproj": (C, C),
        "ln2": (C,),
        "fc": (4 * C, C),
        "fcproj": (C, 4 * C),
    }
    shapes: dict[str, tuple[int, ...]] = {"wte": (sizes["Vp"], C), "wpe": (sizes["P"], C)}
    for name, shape in weights.items():
        shapes |= {f"{name}w": (L, *shape), f"{name}b": (L, shape[0])}
    return shapes | {"lnfw": (C,), "lnfb": (C,)}
