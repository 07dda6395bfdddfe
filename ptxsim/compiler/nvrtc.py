"""Compile with NVRTC, the library that CuPy uses too. It needs neither a GPU nor a driver."""

import ctypes
import functools
import importlib
import re
from collections.abc import Sequence
from pathlib import Path

from ptxsim.compiler.diagnostics import SOURCE_FILE, Attempt, Diagnostic

COMMON_HEADERS = Path(__file__).parent / "include" / "common"

# kernel.cu(3): warning #177-D: variable "u" was declared but never referenced
_HEADING = re.compile(
    r"^(\S.*?)\((\d+)\): ((?:catastrophic |internal )?error|warning)(?: #[\w-]+)?: (.*)",
    re.MULTILINE,
)
_ASSEMBLER = re.compile(r"^ptxas.*?(error|warning|info) *: (?!Ptx assembly)(.*)", re.MULTILINE)
_NOTE = re.compile(rf"{re.escape(SOURCE_FILE)}\((\d+)\): note(?: #[\w-]+)?: ")

_PACKAGES = {  # by how the name of a header starts
    "cuda_": "nvidia-cuda-runtime",
    "crt/": "nvidia-cuda-crt",
    "cuda/": "nvidia-cuda-cccl",
    "nv/": "nvidia-cuda-cccl",
}


def nvrtc_options() -> tuple[str, ...]:
    """The options with which `cupy.RawKernel` accepts the same source as the simulator."""
    return ("-std=c++17", f"-I{COMMON_HEADERS}", "--pre-include=ptxsim_prelude.h")


def available() -> bool:
    try:
        _library()
    except (ImportError, OSError, RuntimeError):
        return False
    return True


def run(source: str, name: str | None, options: Sequence[str]) -> Attempt:
    """Compile `source`, and find the entry of the kernel `name` if one is given."""
    library, program = _library(), ctypes.c_void_p()
    flags = [flag.encode() for flag in _flags(options)]
    library.nvrtcCreateProgram(
        ctypes.byref(program), source.encode(), SOURCE_FILE.encode(), 0, None, None
    )
    try:
        if name:
            library.nvrtcAddNameExpression(program, name.encode())
        failed = library.nvrtcCompileProgram(
            program, len(flags), (ctypes.c_char_p * len(flags))(*flags)
        )
        log = _text(program, "ProgramLog")
        attempt = _read_log(log, source)
        if failed:
            attempt.errors = attempt.errors or [Diagnostic(None, log.strip() or "NVRTC failed")]
            return attempt
        attempt.ptx = _text(program, "PTX")
        if name:
            lowered = ctypes.c_char_p()
            library.nvrtcGetLoweredName(program, name.encode(), ctypes.byref(lowered))
            entry = (lowered.value or b"").decode()
            attempt.entry = entry if f".entry {entry}(" in attempt.ptx else ""
        return attempt
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


@functools.cache
def _library() -> ctypes.CDLL:
    pathfinder = importlib.import_module("cuda.pathfinder")  # here, since a Mac need not have it
    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)


@functools.cache
def _nvidia_headers() -> list[str]:
    """Where cuda_fp16.h is, and, if installed, what cooperative_groups.h includes."""
    find = importlib.import_module("cuda.pathfinder").find_nvidia_header_directory
    if not (directory := find("cudart")):
        return []
    if Path(directory).parent.name == "cuda_runtime":  # CUDA 12's wheels have a folder each
        return [directory, *filter(None, map(find, ("cccl", "nvcc")))]
    return [directory, str(Path(directory) / "cccl")]


def _flags(options: Sequence[str]) -> list[str]:
    def key(option: str) -> str:
        return option.lstrip("-").partition("=")[0].replace("gpu-architecture", "arch")

    overridden = {key(option) for option in options} & {"std", "ftz", "arch"}
    # CuPy adds -ftz and -default-device of its own accord.
    defaults = ["-arch=compute_80", "-lineinfo", "-ftz=true", "-default-device", *nvrtc_options()]
    kept = [flag for flag in defaults if key(flag) not in overridden]
    return [*kept, *options, *(f"-I{directory}" for directory in _nvidia_headers())]


def _text(program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(_library(), f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_library(), f"nvrtcGet{what}")(program, buffer)
    return buffer.value.decode(errors="replace")


def _read_log(log: str, source: str) -> Attempt:
    attempt = Attempt()
    last_line = source.rstrip().count("\n") + 1
    log = log.replace("At end of source:", f"{SOURCE_FILE}({last_line}):")
    for heading in _HEADING.finditer(log):
        file, line, severity, message = heading.groups()
        # Below a heading come details, the source line, a caret, and the templates on the way.
        block = log[heading.end() :].split("\n\n")[0]
        block, *notes = re.split(r"\n(?=\S.*\(\d+\): note)", block)
        body = block.split("\n")[1:]
        caret = next((i for i, text in enumerate(body) if text.strip() == "^"), None)
        details = body if caret is None else body[: caret - 1] + body[caret + 1 :]
        own_notes = filter(_NOTE.match, notes)  # those about NVIDIA's headers would bury the error
        details += [_NOTE.sub(r"line \1: ", note.split("\n")[0]) for note in own_notes]
        message = "\n".join([message, *(f"  {text.strip()}" for text in details if text.strip())])
        if missing := re.search(r'open source file "(nv/|cuda/|crt/|cuda_)', message):
            message += f"\n  It may come with `pip install {_PACKAGES[missing[1]]}`."
        if file == SOURCE_FILE:
            column = None if caret is None else body[caret].index("^") - 1
            attempt.record(severity, Diagnostic(int(line), message, column))
        elif file == "__nv_name_map":  # where NVRTC looks up the kernel's name
            attempt.record(severity, Diagnostic(None, message))
        else:
            blamed = _line_behind(file, message, source)
            if severity != "warning" or not file.startswith(tuple(_nvidia_headers())):
                attempt.record(severity, Diagnostic(blamed, f"{Path(file).name}:{line}: {message}"))
    for severity, message in _ASSEMBLER.findall(log):  # only for Hopper is the PTX assembled too
        attempt.record(severity, Diagnostic(None, message))
    return attempt


def _line_behind(header: str, message: str, source: str) -> int | None:
    """The student's line that instantiated a template in `header`, or else that included it."""
    if instantiation := re.search(rf"at line (\d+) of {re.escape(SOURCE_FILE)}", message):
        return int(instantiation[1])
    includes = {
        number: Path(found[1]).stem
        for number, text in enumerate(source.split("\n"), 1)
        if (found := re.match(r'\s*#\s*include\s*[<"](.+?)[>"]', text))
    }
    # cooperative_groups/details/info.h is the doing of <cooperative_groups.h>.
    parts = Path(header).with_suffix("").parts
    only = next(iter(includes)) if len(includes) == 1 else None
    return next((number for number, stem in includes.items() if stem in parts), only)
