"""Steps about as short as the time between samples, with a line that leaks and one that churns."""

import mmap
import sys
import time

import stepscope

kept: list[object] = []


def churn() -> mmap.mmap:
    scratch = mmap.mmap(-1, 2 << 20, flags=mmap.MAP_PRIVATE)
    scratch[:: mmap.PAGESIZE] = bytes(len(scratch) // mmap.PAGESIZE)
    return scratch


def leak(step: int) -> None:
    if sys.argv[1] == "objects":
        kept.append({number: str(number + step) for number in range(4000)})
    elif sys.argv[1] == "bytes":
        kept.append(b"x" * 500_000)


def compute() -> None:
    end = time.perf_counter() + 0.001
    while time.perf_counter() < end:
        pass


for step in range(600):
    scratch = churn()
    compute()
    scratch.close()
    time.sleep(0.002)  # Even a sampler that shares the core sees the lowest size.
    leak(step)
    stepscope.step()
