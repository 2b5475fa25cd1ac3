"""The viewer on 10 million spans: opening them, and building frames beside those of 1 million."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import Context, Figure, Ratio, Result, interleave, run

ROUNDS = 5


@dataclass(frozen=True)
class Viewing:
    open_seconds: float
    peak_megabytes: float
    worst_frame_ms: float  # The 99th percentile of the zoom at which that is highest.


def viewer_on(context: Context, spans: int) -> Callable[[], Viewing]:
    trace = context.scratch / f"{spans}.sqlite"
    run(context.bin / "bench" / "long_run", trace, spans)

    def view() -> Viewing:
        done = run(context.bin / "bench" / "viewer_frames", trace)
        open_seconds, *frames_ms = map(float, done.output.split())
        return Viewing(open_seconds, done.peak_bytes / 1e6, max(frames_ms))

    return view


def measure(context: Context) -> Iterator[Result]:
    pairs = interleave(viewer_on(context, 10_000_000), viewer_on(context, 1_000_000), ROUNDS)
    large = [ours for ours, _ in pairs]
    what = "the viewer on 10 million spans"
    open_seconds = statistics.median(v.open_seconds for v in large)
    yield Figure(f"{what}, open", open_seconds, "s", at_most=6, goal=2.5)
    megabytes = max(v.peak_megabytes for v in large)
    yield Figure(f"{what}, memory", megabytes, "MB", at_most=1100, goal=600)
    frames = [(ours.worst_frame_ms, peer.worst_frame_ms) for ours, peer in pairs]
    frame_ms = statistics.median(ms for ms, _ in frames)
    yield Figure(f"{what}, a frame", frame_ms, "ms", at_most=8, goal=4)
    yield Ratio(f"{what} beside 1 million, a frame", frames, "ms", at_most=3.5, goal=2)
