"""Ranks that have joined and wrapped their model before their blocks, and all give one path."""

import stepscope
import torch

torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
optimizer = torch.optim.SGD(model.parameters())


def train(steps):
    for _ in range(steps):
        model(torch.ones(2, 8)).sum().backward()
        optimizer.step()


if torch.distributed.get_rank() == 0:
    with stepscope.record("alone.sqlite"):
        train(3)
else:
    train(3)
with stepscope.record("run.sqlite"):
    train(4)
torch.distributed.destroy_process_group()
