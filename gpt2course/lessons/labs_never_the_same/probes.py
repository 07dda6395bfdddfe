"""The probe for labs/03_never_the_same."""


def text_of(file: str) -> str:
    """A CUDA answer, as the trial library holds it."""
    from gpt2lib.cuda import sources

    return sources.read(file)
