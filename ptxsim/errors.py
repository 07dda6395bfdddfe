"""Why a kernel was not run. Bugs in a kernel that did run are findings, not exceptions."""

import re

# What a refused piece of PTX was in the source.
_FEATURES = {
    r"`(tex|tld4|txq|suld|sust|sured|suq)\.|texture": "textures and surfaces",
    r"%clock|%globaltimer|%pm": "clock() and other timers",
    r"%n?smid|%n?warpid|%gridid": "the numbers of multiprocessors, warp slots and grids",
    r"multicast|%\w*cluster|`mapa|`getctarank|\.cluster": "thread block clusters",
    r"%envreg|%reserved_smem|%total_smem": "this part of cooperative groups",
    r"`(malloc|free|_Zn[wa]\w*|_Zd[la]\w*)`": "malloc, free, new and delete in a kernel",
    r"`(__cudaCDP|cudaLaunch|cudaGetParam)": "a kernel that launches another",
    r"mma\S*\.([su][48]|b1|f64)\b|mma\S*\.sp\b": "integer, fp64 and sparse tensor-core products",
    r"`v(add|sub|absdiff|min|max|set|avrg)": "the SIMD intrinsics, such as __vadd4",
    r"`fns": "__fns",
    r"`cp\.reduce": "bulk copies that reduce",
    r"`tcgen05": "Blackwell's tensor cores",
}


class Refused(Exception):
    def _render_traceback_(self) -> list[str]:
        """In a notebook, the message alone: the simulator's own frames would not help."""
        return [f"{type(self).__name__}: {self}"]


class Unsupported(Refused):
    """The kernel uses something that ptxsim does not simulate."""

    def __init__(self, what: str, line: int, source: str = "") -> None:
        feature = next((name for sign, name in _FEATURES.items() if re.search(sign, what)), None)
        message = (
            f"line {line}: ptxsim does not simulate {f'{feature} ({what})' if feature else what}"
        )
        for text in source.split("\n")[line - 1 : line] if source and line else []:
            message += f"\n{line:5} | {text.strip()}"
        super().__init__(message)
        self.what, self.line = what, line


class TooBig(Refused):
    """The launch would take too long to simulate."""


class BadLaunch(Refused, ValueError):
    """The grid, the block or an argument is one that a GPU would reject or misread."""
