"""late_ranks_job.py FAULT [--cured] trains with DDP on two gloo ranks, of which one is late.

It prints the mean milliseconds of a step.
"""

import gc
import json
import os
import random
import sys
import tempfile
import time

import torch
import torch.distributed as dist
from torch import nn

RANKS = 2
WARMUP = 4
STEPS = 40
WIDTH = 192
ROWS = 3000


class Batches(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, rows: list[int], delay: float) -> None:
        self.rows, self.delay = rows, delay
        self.data = torch.randn(2 * ROWS, WIDTH)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(self.delay)
        return self.data[: self.rows[index]]


def rows_of(rank: int, fault: str, cured: bool) -> list[int]:
    count = WARMUP + STEPS
    if fault == "large-batch" and rank == 1 and not cured:
        return [2 * ROWS] * count
    if fault != "lengths":
        return [ROWS] * count
    chance = random.Random(0)
    dealt = [[chance.randrange(200, 2 * ROWS) for _ in range(RANKS)] for _ in range(count)]
    return [sum(step) // RANKS if cured else step[rank] for step in dealt]


def train(rank: int, store: str, fault: str, cured: bool) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)
    layers = (nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU()) for _ in range(4))
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), 1e-9)
    own = fault if rank == 1 and not cured else ""
    batches = Batches(rows_of(rank, fault, cured), 0.015 if own == "slow-data" else 0)
    history = [{"loss": number / 7} for number in range(20000)]
    ends = []
    for batch in torch.utils.data.DataLoader(batches, batch_size=None):
        if own == "logging":
            json.dumps(history)
        if own == "collecting":
            gc.collect()
        model(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        ends.append(time.perf_counter())
    dist.destroy_process_group()
    if rank == 0:
        print(1e3 * (ends[-1] - ends[WARMUP - 1]) / STEPS)


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        arguments = (f"{folder}/store", sys.argv[1], "--cured" in sys.argv)
        torch.multiprocessing.start_processes(train, arguments, RANKS, start_method="fork")
