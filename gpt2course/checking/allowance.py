"""How long an answer may take, in time that a busy or suspended machine does not lengthen."""

from dataclasses import dataclass

# A worker also sleeps while the grader reads its reply, which a speed limit must not count.
LEAST_ASLEEP = 20.0


@dataclass
class Allowance:
    """A runner adds to it what each probe takes."""

    seconds: float
    computing: float = 0.0  # CPU time of all its processes, but no more than the clock's time
    asleep: float = 0.0  # none of its threads had work, as in a deadlock
    held_up: float = 0.0  # the rest: it waited for a core or the disk, or was suspended

    def is_spent(self, at_least: float = 0.0) -> bool:
        seconds = max(self.seconds, at_least)
        return self.computing > seconds or self.asleep > max(seconds, LEAST_ASLEEP)
