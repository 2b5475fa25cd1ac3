"""Data-parallel training in which one rank is slow, and gets stuck once a file says so."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

slow_rank = int(sys.argv[1])
get_stuck = Path(sys.argv[2])


def look_up_labels() -> None:
    time.sleep(0.1)  # The slow line.


def wait_for_lock() -> None:
    time.sleep(300)  # The stuck line.


dist.init_process_group("gloo")
model = DistributedDataParallel(torch.nn.Linear(32, 32))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(3000):
    if dist.get_rank() == slow_rank:
        look_up_labels()
        if get_stuck.exists():
            wait_for_lock()
    optimizer.zero_grad()
    model(torch.ones(8, 32)).sum().backward()
    optimizer.step()
