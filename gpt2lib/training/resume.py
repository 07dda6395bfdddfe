# Built from the notebook A5/02_checkpoints. Change it there, not here.
"""From a checkpoint's contents to a run that goes on as if it had never stopped."""

from gpt2lib.arrays import beside
from gpt2lib.training.run import Run
from gpt2lib.training.statefile import RankState


def restore_state(run: Run, state: RankState, windows: dict[str, list[float]]) -> None:
    """Make a fresh run, which already has the saved weights, go on as the saved one would have.

    state.m, state.v: float32 (n,), for the n parameters that this rank's optimiser holds
    state.masters:    the same, or None
    state.loader:     as the loader's get_state gave it
    state.step:       the next step to take
    """
    optimiser = run.optimiser
    optimiser.m[...] = beside(optimiser.m, state.m)
    optimiser.v[...] = beside(optimiser.v, state.v)
    if state.masters is not None:
        optimiser.set_masters(state.masters)
    run.loader.set_state(state.loader)
    run.step = state.step
    run.windows = windows
