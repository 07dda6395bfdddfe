"""Compiles a CUDA file of the library, without launching it."""


def warnings(file: str, bf16: int) -> list[tuple[int, str]]:
    from gpt2lib.cuda.simulator import compile_warnings

    return compile_warnings(file, BF16=bf16)
