"""Runs a function as the ranks of a job over gloo. They are forked, so torch is imported once."""

import multiprocessing
import sys
from pathlib import Path

from torch import distributed


def join(rank, count, store="store"):
    distributed.init_process_group(
        "gloo", Path(store).absolute().as_uri(), rank=rank, world_size=count
    )


def run(function, count):
    def main(rank):
        join(rank, count)
        function(rank)
        distributed.barrier()

    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=main, args=(rank,), daemon=True) for rank in range(count)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(200)
    sys.exit(any(process.exitcode != 0 for process in ranks))
