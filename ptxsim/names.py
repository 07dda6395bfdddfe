"""The names and types that the student gave to buffers, for messages. PTX keeps few of them."""

import re

import numpy as np

from ptxsim.datatypes import BFLOAT16

_C_TYPES: dict[str, np.dtype] = {
    "float": np.dtype("f4"),
    "double": np.dtype("f8"),
    "int": np.dtype("i4"),
    "unsigned": np.dtype("u4"),
    "half": np.dtype("f2"),
    "__half": np.dtype("f2"),
    "__nv_bfloat16": BFLOAT16,
    "uint64_t": np.dtype("u8"),
}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MACRO = re.compile(r"#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|[^\n])*)")


def parameter_declarations(source: str, kernel: str, count: int) -> list[tuple[str, str]]:
    """Each parameter's name and its type's words, or "argument 1" where the source hides them."""
    name = re.escape(kernel.partition("<")[0].rpartition("::")[2].strip())
    match = re.search(rf"__global__[^;{{]*?\b{name}\s*\(([^()]*)\)", _COMMENT.sub("", source))
    parts = re.sub(r"<[^<>]*>", "", match[1]).replace("[]", "*").split(",") if match else []
    words = [
        re.findall(r"\w+", re.sub("const |__restrict__|__grid_constant__", "", part))
        for part in parts
    ]
    if len(words) != count or not all(len(found) > 1 for found in words):
        return [(f"argument {i + 1}", "") for i in range(count)]
    return [
        (found[-1], " ".join(found[:-1]) + "*" * part.count("*"))
        for found, part in zip(words, parts, strict=True)
    ]


def pointee(declared: str) -> np.dtype | None:
    """The dtype behind a pointer type such as "float*", where it is a plain one."""
    return _C_TYPES.get(declared[:-1]) if declared.endswith("*") and "64" not in declared else None


def variable_name(symbol: str) -> str:
    """`tile` from `_ZZ6matmulPfE4tile`: the name comes last, after its length."""
    symbol = re.split(r"[#@]", symbol)[0]
    if symbol.startswith("__local_depot"):
        return "the thread's stack"
    for match in re.finditer(r"(?=(\d+)([A-Za-z_]\w*))", symbol if symbol[:2] == "_Z" else ""):
        length, rest = int(match[1]), match[2]
        if len(rest) >= length and re.fullmatch(r"E?(_+\d+_?)?", rest[length:]):
            return rest[:length]
    return symbol


def shared_layout(source: str, name: str) -> tuple[np.dtype | None, int]:
    """A __shared__ array's element type and, if it has two dimensions, the length of a row."""
    dimensions = r"\[[^\]]*\](\[\w+\])?"
    typed = r"__shared__\s+(?:\w+\(\d+\)\s+)?([\w ]+?)"
    pattern = rf"{typed}\s+(?:[^;]*,\s*)?{re.escape(name)}\s*{dimensions}\s*[;,]"
    found = set(re.findall(pattern, source))
    if len(found) != 1:
        return None, 0
    type, row = found.pop()
    constant = re.search(rf"(?:#define\s+|int\s+){row[1:-1]}[\s=]+(\d+)\s*[;\n]", source)
    length = row[1:-1] if row[1:-1].isdigit() or not row else constant and constant[1]
    return (_C_TYPES.get(type), int(length or 0)) if length is not None else (None, 0)


def is_struct(source: str, name: str) -> bool:
    """Whether a __shared__ variable is made of a struct of the source's, so may have padding."""
    declared = re.findall(rf"__shared__([^;]*?)\b{re.escape(name)}\s*[\[;,]", source)
    structs = re.findall(r"\b(?:struct|class)\b([^;{]*)\{|\}\s*(\w+)\s*;", source)
    names = set(re.findall(r"\b[A-Za-z]\w*", " ".join(a or b for a, b in structs))) - {"alignas"}
    return not names.isdisjoint(re.findall(r"\w+", " ".join(declared)))


def without_comments(source: str) -> str:
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), source)


def kernel_lines(source: str, kernel: str) -> range:
    text = without_comments(source)
    name = re.escape(kernel.partition("<")[0].rpartition("::")[2].strip())
    match = re.search(rf"__global__[^;{{]*?\b{name}\s*\(.*?(?=__global__|\Z)", text, re.DOTALL)
    first, last = (
        text.count("\n", 0, at) + 1 for at in (match.span() if match else (0, len(text)))
    )
    return range(first, last + 1)


def returning_lines(source: str) -> set[int]:
    """The lines where a thread may be told to leave, by a `return` or a macro that holds one."""
    text = without_comments(source)
    macros = _MACRO.findall(text)
    leaving = r"\b(?:return|exit)\s*(?:;|\Z)"
    while found := [macro for macro in macros if re.search(leaving, macro[1])]:
        macros = [macro for macro in macros if macro not in found]
        leaving += "".join(rf"|\b{name}\b" for name, _ in found)
    lines = _MACRO.sub(lambda macro: "\n" * macro[0].count("\n"), text).split("\n")
    return {n for n, line in enumerate(lines, start=1) if re.search(leaving, line)}
