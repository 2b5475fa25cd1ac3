"""Two pairs of ranks divide a layer, and two other pairs the data. Rank 2 sleeps in each step."""

import time

import forked_ranks
import torch
from torch import distributed


def train(rank):
    layer_group, _ = distributed.new_subgroups_by_enumeration([[0, 1], [2, 3]])
    data_group, _ = distributed.new_subgroups_by_enumeration([[0, 2], [1, 3]])
    model = torch.nn.Linear(32, 32)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(12):
        output = model(torch.ones(16, 32))
        if rank == 2:
            time.sleep(0.2)
        distributed.all_reduce(output.detach(), group=layer_group)
        output.sum().backward()
        distributed.all_reduce(model.weight.grad, group=data_group)
        optimizer.step()


forked_ranks.run(train, 4)
