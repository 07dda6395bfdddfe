"""Compile with the clang inside the ziglang wheel, and none but our own headers."""

import importlib.util
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ptxsim.compiler.diagnostics import SOURCE_FILE, Attempt, CompileError, Diagnostic
from ptxsim.compiler.outline import wrappers

HEADERS = Path(__file__).parent / "include"

# -cc1 skips clang's driver, which would look for the host's headers and for a CUDA toolkit.
# With the host named too, every machine makes the same PTX.
_FLAGS = """
    -cc1 -x cuda -fcuda-is-device -triple nvptx64-nvidia-cuda -aux-triple x86_64-unknown-linux-gnu
    -target-cpu sm_80 -target-feature +ptx78 -std=c++17 -fgnuc-version=4.2.1
    -nostdsysteminc -nobuiltininc -fno-threadsafe-statics
    -S -O3 -funroll-loops -fno-jump-tables -mllvm -inline-threshold=20000
    -mllvm -enable-memcpyopt-without-libcalls -mllvm -disable-vector-combine
    -ffp-contract=fast -fdenormal-fp-math-f32=preserve-sign,preserve-sign
    -debug-info-kind=line-directives-only -fno-dwarf-directory-asm -fno-verbose-asm
    -fno-caret-diagnostics -fno-diagnostics-show-option -fno-diagnostics-fixit-info
    -Wunused-variable -Wunused-but-set-variable -Wuninitialized -Wno-error=c++11-narrowing
    -Wno-register -Wno-pass-failed
"""
_TRANSLATIONS = {
    "use_fast_math": ["-DPTXSIM_FAST_MATH"],
    "fmad=false": ["-ffp-contract=off"],
    "arch=sm_90a": ["-target-cpu", "sm_90a", "-target-feature", "+ptx80"],
    "w": ["-w"],
    "disable-warnings": ["-w"],
    # These ask for what happens anyway.
    **{option: [] for option in ("fmad=true", "ftz=true", "lineinfo", "generate-line-info")},
}
_LONG_FORMS = {"--define-macro=": "-D", "--undefine-macro=": "-U", "--include-path=": "-I"}

# clang mangles the name for us, and instantiates a template, when a variable points at the kernel.
_POINTER = '\n\n#line 1 "name"\nextern "C" {{ __device__ auto* __ptxsim_entry = &{name}; }}\n'
_POINTER_IN_PTX = re.compile(r"^.*\b__ptxsim_entry = (\S+);\n", re.MULTILINE)
_ENTRY_DECLARATION = re.compile(r"^.*\.entry [^\s(]+\s*\([^)]*\)[^{;]*;\n", re.MULTILINE)

# clang copies a struct with memcpy, which it later cuts into pieces of at most 8 bytes. NVRTC moves
# a float4 with one instruction, so between clang's two halves we turn such a copy into a vector's.
_ALIGNED_COPY = re.compile(
    r"^  call void @llvm\.memcpy\.p0\.p0\.i64\(ptr align (\d+) (.+), ptr align (\d+) (.+), "
    r"i64 (\d+), i1 false\)(, !dbg !\d+)?, !tbaa\.struct .*$",
    re.MULTILINE,
)

_HEADING = re.compile(r"(.+?):(\d+):(\d+): (fatal error|error|warning|note): (.*)")
_INCLUDED_FROM = re.compile(rf"In file included from {re.escape(SOURCE_FILE)}:(\d+)")


def available() -> bool:
    return _executable() is not None


def run(source: str, name: str | None, options: Sequence[str]) -> Attempt:
    """Compile `source`, and find the entry of the kernel `name` if one is given."""
    command = [str(_executable()), "clang", *_FLAGS.split()]
    command += ["-isystem", str(HEADERS / "common"), "-isystem", str(HEADERS / "clang")]
    command += ["-include", str(HEADERS / "clang" / "ptxsim" / "builtins.h")]
    command += [*_translate(options), "-main-file-name", SOURCE_FILE, "-o", "-", "-"]
    text = f'#line 1 "{SOURCE_FILE}"\n{_without_wrappers_lines(source)}'
    text += _POINTER.format(name=name) if name else ""
    done = _pipe([*command, "-emit-llvm", "-disable-llvm-passes"], text)
    attempt = _read_log(done.stderr)
    if not done.returncode:
        target = _translate([option for option in options if "arch=" in option])
        back_end = [str(_executable()), "clang", *_FLAGS.replace("-x cuda", "-x ir").split()]
        done = _pipe(
            [*back_end, *target, "-o", "-", "-"], _ALIGNED_COPY.sub(_as_vector, done.stdout)
        )
    if done.returncode:
        attempt.errors = attempt.errors or [Diagnostic(None, done.stderr.strip() or "clang failed")]
        return attempt
    attempt.ptx = _ENTRY_DECLARATION.sub("", _POINTER_IN_PTX.sub("", done.stdout))
    pointer = _POINTER_IN_PTX.search(done.stdout)
    if pointer and f".entry {pointer[1]}(" in attempt.ptx:
        attempt.entry = pointer[1]
    return attempt


def _without_wrappers_lines(source: str) -> str:
    """clang does not say where it inlined a function, but gives this kind its caller's line."""
    for start, _ in reversed(wrappers(source)):
        source = f"{source[:start]}__attribute__((nodebug)) {source[start:]}"
    return source


def _pipe(command: list[str], text: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", errors="replace"
    )


def _as_vector(copy: re.Match[str]) -> str:
    to_align, to, from_align, source, size, line = copy.groups("")
    # Where a cast points into a declared array, clang gives that side the array's alignment.
    if int(size) not in (8, 16) or max(int(to_align), int(from_align)) < int(size):
        return copy[0]
    value, type = f"%copy.{copy.start()}", f"<{int(size) // 4} x i32>"
    return (
        f"  {value} = load {type}, ptr {source}, align {size}{line}\n"
        f"  store {type} {value}, ptr {to}, align {size}{line}"
    )


def _executable() -> Path | None:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        return None
    candidates = (Path(package.origin).with_name(name) for name in ("zig", "zig.exe"))
    return next((path for path in candidates if path.exists()), None)


def _translate(options: Sequence[str]) -> list[str]:
    """NVRTC's options as clang spells them."""
    flags = []
    for option in options:
        for long, short in _LONG_FORMS.items():
            if option.startswith(long):
                option = short + option.removeprefix(long)
        bare = option.lstrip("-")
        if found := re.fullmatch(r"(-[DUI])\s*(\S.*)", option):
            flags.append(found[1] + found[2])
        elif bare.startswith("pre-include="):
            flags += ["-include", bare.partition("=")[2]]
        elif re.fullmatch(r"std=c\+\+(11|14|17|20)", bare):
            flags.append(f"-{bare}")
        elif bare in _TRANSLATIONS:
            flags += _TRANSLATIONS[bare]
        else:
            message = (
                f"the option {option} is not supported with clang. "
                "These are: -D, -U, -I, --pre-include=, -std=, --use_fast_math, --fmad= and -w."
            )
            raise CompileError([Diagnostic(None, message)])
    return flags


def _read_log(log: str) -> Attempt:
    # Each error or warning, with the notes that follow it and the student's #include above it.
    groups: list[tuple[re.Match[str], list[re.Match[str]], int | None]] = []
    included_at = None
    for text in log.splitlines():
        if include := _INCLUDED_FROM.match(text):
            included_at = int(include[1])
        elif heading := _HEADING.match(text):
            if heading[4] != "note":
                groups.append((heading, [], included_at))
            elif groups:
                groups[-1][1].append(heading)
    attempt = Attempt()
    for heading, notes, included_at in groups:
        attempt.record(heading[4], _diagnostic(heading, notes, included_at))
    return attempt


def _diagnostic(
    heading: re.Match[str], notes: list[re.Match[str]], included_at: int | None
) -> Diagnostic:
    file, line, column, _, message = heading.groups()
    if file == "name":
        return Diagnostic(None, message)
    if message.endswith("file not found"):
        headers = ", ".join(sorted(path.name for path in (HEADERS / "clang").glob("*.h")))
        message += f"\n  Of CUDA's headers, the simulator's clang has only {headers}."
    own_notes = [note for note in notes if note[1] == SOURCE_FILE]
    message += "".join(f"\n  line {note[2]}: {note[5]}" for note in own_notes)
    if file == SOURCE_FILE:
        return Diagnostic(int(line), message, int(column))
    blamed = int(own_notes[0][2]) if own_notes else included_at
    return Diagnostic(blamed, f"{Path(file).name}:{line}: {message}")
