# Built from the notebook A4/01_collectives. Change it there, not here.
"""How the ranks of a job join one NCCL communicator."""

from typing import Any

from gpt2lib.distributed.meeting import Meeting


def nccl_communicator(nccl: Any, meeting: Meeting) -> Any:
    """This rank's nccl.NcclCommunicator, in a group with all the ranks of the meeting.

    nccl: the module cupy.cuda.nccl. Every rank calls this, and has already chosen its GPU.
    """
    offered = nccl.get_unique_id().hex() if meeting.rank == 0 else None
    unique_id = bytes.fromhex(meeting.share(offered)[0])
    return nccl.NcclCommunicator(meeting.world_size, unique_id, meeting.rank)
