"""The simulated memories. No address in a kernel is ever an address of this process.

Each buffer has a window of addresses, far from every other. So an address says which buffer was
meant, even when it lies outside it, and an overrun can never land in a neighbour unnoticed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A generic pointer carries its space in the top byte.
SPACES = ("global", "shared", "local", "const", "param")
TAG_SHIFT = 56

# What the driver adds for cooperative groups: shared memory for wide tiles, and a grid's barrier.
RESERVED, GRID_BARRIER = "cooperative groups' scratch", "the grid's barrier"

POISON = 0xFF  # as a float of any size, a NaN


def _window_bits(space: str) -> int:
    return 40 if space == "global" else 24  # a shared address has to fit in 32 bits


def window_address(space: str, index: int) -> int:
    return (index + 1) << _window_bits(space)


@dataclass(frozen=True)
class Place:
    """Where a variable is."""

    space: str
    address: int
    size: int


@dataclass(frozen=True)
class Buffer:
    name: str
    size: int
    start: int  # where its bytes are in its space's data
    dtype: np.dtype | None = None
    skew: int = 0  # how far from an aligned address it begins, as x[1:] does
    row: int = 0  # elements in a row, if it was declared with two dimensions
    padded_to: int = 0  # if it holds structs: their alignment


def pack(sizes: Sequence[int]) -> list[int]:
    """Where buffers of these sizes start when each is aligned; and last, where they end."""
    return np.cumsum([0, *(-(-size // 16) * 16 for size in sizes)]).tolist()


class Space:
    """One kind of memory. There is a copy for each block (shared), each thread (local), or all."""

    def __init__(self, name: str, buffers: Sequence[Buffer], copies: int = 1) -> None:
        self.name, self.buffers = name, list(buffers)
        self.stride = pack([max((b.start + b.size for b in buffers), default=0)])[1]
        self.data = np.full(self.stride * copies, POISON, np.uint8)
        self._bits = _window_bits(name)
        # Entry 0 is the window of the null pointer, and the last that of every wild one.
        self._sizes, self._starts, self._skews = (
            np.array([0, *(getattr(b, field) for b in buffers), 0], np.int64)
            for field in ("size", "start", "skew")
        )

    def address_of(self, index: int) -> int:
        return window_address(self.name, index) + self.buffers[index].skew

    def bytes_of(self, index: int) -> np.ndarray:
        buffer = self.buffers[index]
        return self.data[buffer.start : buffer.start + buffer.size]

    def window(self, address: int) -> int:
        return (address + (1 << (self._bits - 1))) >> self._bits

    def _split(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearest = (addresses + (1 << (self._bits - 1))) >> self._bits
        windows = np.minimum(nearest.view(np.uint64), len(self.buffers) + 1).view(np.int64)
        return windows, addresses - (nearest << self._bits) - self._skews[windows]

    def locate(self, addresses: np.ndarray, width: int | np.ndarray) -> tuple[np.ndarray, ...]:
        """For each address: its place in one copy's data, and whether it is out of bounds."""
        windows, offsets = self._split(addresses)
        outside = (offsets < 0) | (offsets > self._sizes[windows] - width)
        return self._starts[windows] + offsets, outside

    def identify(self, address: int) -> tuple[Buffer | None, int]:
        """The buffer that an address is in or near, and the offset from its start."""
        index = self.window(address) - 1
        if not 0 <= index < len(self.buffers):
            return None, 0
        return self.buffers[index], address - self.address_of(index)

    def describe(self, address: int) -> str:
        """As in "x[12]"."""
        buffer, offset = self.identify(address)
        if buffer is None:
            return "a null pointer" if abs(address) < 1 << 20 else f"the wild address {address:#x}"
        if buffer.dtype is not None and offset % buffer.dtype.itemsize == 0:
            element = offset // buffer.dtype.itemsize
            indices = divmod(element, buffer.row) if buffer.row else (element,)
            return buffer.name + "".join(f"[{index}]" for index in indices)
        return f"byte {offset} of {buffer.name}"

    def read(self, places: np.ndarray, dtype: np.dtype, count: int) -> np.ndarray:
        """(len(places), count) values. The places are aligned to `count` values."""
        return self.data.view(dtype).reshape(-1, count).take(places // (dtype.itemsize * count), 0)

    def write(self, places: np.ndarray, values: np.ndarray) -> None:
        count = values.shape[1]
        self.data.view(values.dtype).reshape(-1, count)[places // (values.itemsize * count)] = (
            values
        )


class PackedSpace(Space):
    """Shared memory for Hopper's engines, whose descriptors have room for only 18 bits of address.

    So buffers have no windows, but follow one another as on a GPU, each at its `skew`. A gap
    between them, which leaves their alignment as it is, still shows an overrun.
    """

    GAP = 1024

    def __init__(self, name: str, buffers: Sequence[Buffer], copies: int = 1) -> None:
        super().__init__(name, buffers, copies)
        self._rising = np.argsort(self._skews[:-1])
        self._edges = self._skews[self._rising[1:]] - self.GAP // 2

    def address_of(self, index: int) -> int:
        return self.buffers[index].skew

    def window(self, address: int) -> int:
        return int(self._rising[np.searchsorted(self._edges, address)])

    def _split(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        windows = self._rising[np.searchsorted(self._edges, addresses)]
        return windows, addresses - self._skews[windows]


@dataclass(frozen=True)
class Access:
    """One instruction's accesses to one space, by the lanes whose addresses are good."""

    space: Space
    line: int
    width: int  # bytes per lane
    lanes: np.ndarray
    addresses: np.ndarray
    places: np.ndarray  # in space.data
    chosen: np.ndarray | slice  # which of the instruction's lanes these are

    def describe(self, i: int) -> str:
        return self.space.describe(int(self.addresses[i]))

    def buffer(self, i: int) -> Buffer:
        buffer, _ = self.space.identify(int(self.addresses[i]))
        assert buffer is not None
        return buffer

    def buffer_name(self, i: int) -> str:
        return self.buffer(i).name
