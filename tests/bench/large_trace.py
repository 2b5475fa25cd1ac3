"""Makes a PyTorch trace of about 315 MB and a million events."""

import gzip
import json
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import run

REFERENCES = Path(__file__).resolve().parents[3] / "shared"
COPIES = 9  # Each has a ninth of the events.
STEPS_PER_COPY = 6
LAUNCHES_PER_STEP = 2500

Event = dict[str, object]


def write_large_trace(path: Path, copies: int = COPIES) -> str:
    """Write it, from a real A100 trace if that is beside the checkout, and say which it is."""
    real = REFERENCES / "traces" / "kineto" / "a100-tf32-sgemm-shapes-rank3.json.gz"
    if real.is_file():
        run(sys.executable, REFERENCES / "tools" / "tile_trace.py", real, copies, path)
        return "a tiled A100 trace"
    with path.open("w") as file:
        file.write('{"distributedInfo": {"rank": 0, "world_size": 1}, "traceEvents": [')
        for index, event in enumerate(_events(copies * STEPS_PER_COPY)):
            file.write(("," if index else "") + json.dumps(event, indent=4))
        file.write("]}")
    return "a made-up trace"


def write_ranks(folder: Path, count: int) -> list[Path]:
    """Write a job whose ranks all have one copy of the trace, compressed."""
    folder.mkdir()
    paths = [folder / f"rank{rank}.json.gz" for rank in range(count)]
    plain = folder.with_suffix(".json")
    write_large_trace(plain, copies=1)
    before, after = re.split(rb'"distributedInfo":\s*{[^}]*}', plain.read_bytes())
    # A gzip file may be several joined, so the events are compressed only once.
    head, tail = gzip.compress(before, 1), gzip.compress(after, 1)
    for rank, path in enumerate(paths):
        named = '"distributedInfo": ' + json.dumps({"rank": rank, "world_size": count})
        path.write_bytes(head + gzip.compress(named.encode()) + tail)
    return paths


def _events(steps: int) -> Iterator[Event]:
    choices = random.Random(0)
    for index in range(steps * LAUNCHES_PER_STEP):
        step, position = divmod(index, LAUNCHES_PER_STEP)
        now = 1_700_000_000_000_000 + 40 * index
        if position == 0:
            yield _event("user_annotation", f"ProfilerStep#{step}", now, 40 * LAUNCHES_PER_STEP, {})
        for depth in range(5):
            shapes = [[64 * choices.randrange(1, 20), 512], []]
            inputs: Event = {"External id": 5 * index + depth + 1, "Input Dims": shapes}
            name = f"aten::operator_{choices.randrange(30)}"
            yield _event("cpu_op", name, now + depth, 30 - 2 * depth, inputs)
        link: Event = {"External id": 5 * index + 5, "correlation": index + 1}
        yield _event("cuda_runtime", "cudaLaunchKernel", now + 10, 5, link)
        launch: Event = {"device": 0, "stream": 7, "grid": [choices.randrange(1, 99), 1, 1]}
        name = f"void kernel_{choices.randrange(200)}<{'float, ' * 40}int>()"
        yield _event("kernel", name, now + 20, 35, link | launch)


def _event(category: str, name: str, start_us: int, duration_us: int, arguments: Event) -> Event:
    times = {"ts": start_us, "dur": duration_us}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": 1,
        **times,
        "args": arguments,
    }
