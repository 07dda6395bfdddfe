"""What each PTX instruction does. One that is not here, in any detail, is refused."""

from ptxsim.flow import JUMPS
from ptxsim.instructions import (
    atomics,
    barriers,
    bitwise,
    calls,
    compare,
    convert,
    copies,
    floating,
    integer,
    tensor,
    transfer,
    warp,
    warpgroup,
    wmma,
)
from ptxsim.instructions.decoder import Collective, Op, Run, Wait

_DECODERS = {
    name: decoder
    for module in (
        *(integer, bitwise, compare, convert, transfer, copies, atomics, barriers, warp),
        *(tensor, wmma, warpgroup, calls),
    )
    for name, decoder in module.DECODERS.items()
}

# These make registers from registers, and do nothing else.
ARITHMETIC = frozenset(
    name for module in (integer, bitwise, compare, convert, floating) for name in module.DECODERS
)
SUPPORTED = frozenset({*_DECODERS, *floating.DECODERS, *JUMPS})


def decode(op: Op) -> Run | Collective | Wait:
    """A function that executes the instruction. Jumps are the scheduler's."""
    decoder = floating.DECODERS.get(op.name) if op.is_floating else None
    decoder = decoder or _DECODERS.get(op.name) or op.refuse()
    decoded = decoder(op)
    if op.modifiers:
        op.refuse(f" (because of .{op.modifiers[0]})")
    return decoded
