"""Starts two workers anew for each epoch, which compute deep down in their stacks."""

import multiprocessing
import time


def work(depth: int) -> None:
    if depth > 0:
        return work(depth - 1)
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        pass
    return None


for _ in range(4):
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=work, args=[800]) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
