"""`python -m gpt2lib.train`: llm.c's trainer, on the CPU or on GPUs. `--help` lists the flags."""

import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpt2lib.console import command
from gpt2lib.distributed import connect, init_process_group
from gpt2lib.distributed.process_group import ProcessGroup, Refused, RendezvousFailed, on_this_rank
from gpt2lib.training.callbacks import SHARED_GPU, introduction
from gpt2lib.training.checkpoint import RunFolder
from gpt2lib.training.loop import Loop
from gpt2lib.training.prepare import choose_device, prepare
from gpt2lib.training.settings import DEFAULTS, Settings, given_flags, resumed_settings
from gpt2lib.withheld import Needs

# With no arguments: small enough for a laptop.
FIRST_RUN = ("-t", "64", "-x", "20", "-l", "1e-4", "-v", "10", "-m", "5")


def _train(given: dict[str, Any], group: ProcessGroup) -> int:
    path = Path(given["output"]).expanduser() if given.get("output") else None
    folder = RunFolder(path) if path else None
    settings, changes = on_this_rank(group, lambda: resumed_settings(given, path))
    if changes and group.rank == 0:
        print("\n".join(changes), flush=True)
    communicator = connect(group, choose_device(settings), settings.gpus_per_node)
    try:
        run = prepare(settings, group, communicator, folder)
        run.say(introduction(run))
        if folder and group.rank == 0 and run.step == 0:
            (folder.path / SHARED_GPU).unlink(missing_ok=True)
        if getattr(communicator, "sharing", False):
            run.say("note:     some ranks share a GPU, so the speeds below mean nothing")
            if folder and group.rank == 0:
                (folder.path / SHARED_GPU).touch()
        stopped_by = Loop(run, folder).train()
    finally:
        if folder:
            folder.release()
    return 128 + stopped_by if stopped_by else 0


@command
def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if not argv:
        print(f"no arguments, so: {' '.join(FIRST_RUN)}")
    given = given_flags(argv or FIRST_RUN)
    s = Settings(**DEFAULTS | given)
    try:
        group = init_process_group(
            s.meet_by, s.rank, s.world_size, s.address, s.meeting_folder, s.meeting_timeout
        )
    except (RendezvousFailed, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    try:
        status = _train(given, group)
    except Refused as error:  # on every rank alike
        if group.rank == 0:
            print(f"error: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:  # before the first step, or for the second time
        group.abort(130)
    except Exception as error:  # on this rank alone, perhaps, while the others wait for it
        plain = isinstance(error, OSError | ValueError | MemoryError | RendezvousFailed | Needs)
        where = f" on rank {group.rank}" if group.world_size > 1 else ""
        print(f"error{where}: {error if plain else traceback.format_exc()}", file=sys.stderr)
        group.abort(1)
    group.leave()
    return status


if __name__ == "__main__":
    sys.exit(main())
