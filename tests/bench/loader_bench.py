"""The wait for batches with one slow sample in 32, out of order beside in order."""

import itertools
from collections.abc import Callable, Iterator

from harness import Context, Ratio, interleave, run


def measure(context: Context) -> Iterator[Ratio]:
    def waiting_ms(order: str) -> Callable[[], float]:
        # Each round has another shuffle, which is the same for both sides.
        seeds = itertools.count()
        return lambda: float(run(context.bin / "bench" / "loader_wait", order, next(seeds)).output)

    pairs = interleave(waiting_ms("any-order"), waiting_ms("in-order"), rounds=9)
    yield Ratio("an epoch's wait, out of order beside in order", pairs, "ms", at_most=0.5)
