"""Compiled code beside eager code: a fused chain, the cost of guards, and training steps."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from harness import Context, Figure, Ratio, Result, run

COMPARISONS = {
    "forward": ("eight element-wise operators on 16 M elements, forward", 0.5, None),
    "backward": ("eight element-wise operators on 16 M elements, backward", 0.5, None),
    # These have next to nothing to fuse, so they must match eager code, to within the noise.
    "vae": ("a step of the vae", 1.06, 1.02),
    "gpt": ("a step of the gpt", 1.06, 1.02),
}


def measure(context: Context) -> Iterator[Result]:
    rounds: dict[str, list[list[float]]] = defaultdict(list)
    for line in run(context.bin / "bench" / "compiled_calls").output.splitlines():
        name, *times = line.split()
        rounds[name].append([float(time) for time in times])

    call_ns = statistics.median(time for (time,) in rounds["call"])
    yield Figure("a call that checks two tensors and a number", call_ns, "ns", at_most=1000)
    for name, (what, at_most, goal) in COMPARISONS.items():
        pairs = [(compiled, eager) for compiled, eager in rounds[name]]
        yield Ratio(f"{what}, compiled beside eager", pairs, "ms", at_most, goal)
