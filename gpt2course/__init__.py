"""The course's machinery: building, checks, grading and figures."""


def load_ipython_extension(shell: object) -> None:
    """`%load_ext gpt2course` gives any notebook `%%cuda`."""
    from gpt2course.notebook import register_cuda_magic

    register_cuda_magic(shell)
