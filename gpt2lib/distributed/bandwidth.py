# Built from the notebook A4/01_collectives. Change it there, not here.
"""From a collective's time to the speed of the links that carried it."""


def bus_bandwidth(collective: str, nbytes: int, seconds: float, world_size: int) -> float:
    """The bytes a second that each rank of a ring must send, to finish in this time.

    collective: "all_reduce", "reduce_scatter" or "all_gather"
    nbytes:     the size of the whole array on one rank
    """
    trips = {"all_reduce": 2, "reduce_scatter": 1, "all_gather": 1}[collective]
    return trips * (world_size - 1) / world_size * nbytes / seconds
