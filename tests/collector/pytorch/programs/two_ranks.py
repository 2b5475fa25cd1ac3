"""Data-parallel training over gloo. With "slow", rank 1 dawdles. With "spawn", it starts itself."""

import sys
import time
from pathlib import Path

import torch
from torch import distributed, nn


def train(spawned_rank=None):
    if spawned_rank is None:
        distributed.init_process_group("gloo")
    else:
        store = Path("store").absolute().as_uri()
        distributed.init_process_group("gloo", store, rank=spawned_rank, world_size=2)
    dawdle_s = 0.1 if "slow" in sys.argv and distributed.get_rank() == 1 else 0
    model = nn.parallel.DistributedDataParallel(nn.Linear(64, 64))
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)
    for _ in range(16):
        batch = torch.randn(32, 64)
        time.sleep(0.15)  # As long as a real model would take, without its noise.
        loss = model(batch).square().mean()
        time.sleep(dawdle_s)
        loss.backward()
        sgd.step()
        sgd.zero_grad()
    distributed.destroy_process_group()


if __name__ == "__main__":
    if "spawn" in sys.argv:
        torch.multiprocessing.spawn(train, nprocs=2)
    else:
        train()
