"""many_workers.py SECONDS trains on 8 ranks with 8 loader workers each, and says when all run.

The ranks sleep where they would wait for a GPU and the workers where they would read a file, so
that a small machine can run all 72 processes. Each rank and its workers still run in every step.
"""

import multiprocessing
import sys
import time
from multiprocessing.synchronize import Barrier

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

RANKS = 8
WORKERS = 8


class Samples(Dataset[torch.Tensor]):  # type: ignore[misc]
    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.02)
        return torch.full((16,), float(index % 7))


class Kernel(nn.Module):  # type: ignore[misc]
    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        time.sleep(0.004)
        return batch


def train(started: Barrier) -> None:
    blocks = [nn.Sequential(nn.Sequential(nn.Linear(16, 16), Kernel())) for _ in range(10)]
    model = nn.Sequential(*blocks)
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    end = float("inf")
    for step, batch in enumerate(DataLoader(Samples(), batch_size=16, num_workers=WORKERS)):
        model(batch).sum().backward()
        optimizer.step()
        if step == 5 * WORKERS:
            if started.wait() == 0:
                print("running", flush=True)
            end = time.monotonic() + float(sys.argv[1])
        if time.monotonic() > end:
            return


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.optim.SGD([torch.ones(1)])  # The first optimizer imports much.
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(RANKS)
    ranks = [context.Process(target=train, args=[barrier]) for _ in range(RANKS)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
