"""A loader in which one sample of each epoch is slow."""

import argparse
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __init__(self, slow_s):
        self.slow_s = slow_s

    def __len__(self):
        return 40

    def __getitem__(self, index):
        time.sleep(self.slow_s if index == 10 else 0)
        return torch.full((64,), index / 40)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--any-order", action="store_true")
    parser.add_argument("--slow", type=float, default=0.8)
    parser.add_argument("--start", default="fork")
    parser.add_argument("--leave-at", type=int)
    chosen = parser.parse_args()
    loader = DataLoader(
        Samples(chosen.slow),
        num_workers=2,
        in_order=not chosen.any_order,
        multiprocessing_context=chosen.start,
        persistent_workers=True,
    )
    model = nn.Linear(64, 1)
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)
    for _ in range(2):
        for at, batch in enumerate(loader):
            if at == chosen.leave_at:
                return
            sgd.zero_grad()
            model(batch).square().mean().backward()
            time.sleep(0.05)  # As long as a real model would take, without its noise.
            sgd.step()


if __name__ == "__main__":
    main()
