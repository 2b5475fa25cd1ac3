"""Two ranks train a small model under the wrapper that the argument names."""

import sys

import forked_ranks
import torch
from torch import nn
from torch.distributed import fsdp, pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import parallel

WIDTH = 512


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, batch):
        return self.norm(self.down(self.up(batch).relu()))


def ddp(model):
    return nn.parallel.DistributedDataParallel(model)


def fsdp1(model):
    policy = fsdp.wrap.ModuleWrapPolicy([Block])
    return fsdp.FullyShardedDataParallel(model, auto_wrap_policy=policy, device_id="cpu")


def fsdp2(model):
    mesh = init_device_mesh("cpu", (2,))
    for block in model:
        fsdp.fully_shard(block, mesh=mesh)
    return fsdp.fully_shard(model, mesh=mesh)


def tensor_parallel(model):
    plan = {"*.up": parallel.ColwiseParallel(), "*.down": parallel.RowwiseParallel()}
    return parallel.parallelize_module(model, init_device_mesh("cpu", (2,)), plan)


def main(rank):
    model = nn.Sequential(Block(), Block())
    schedule = None
    if sys.argv[1] == "pipeline":
        model = model[rank]
        stage = pipelining.PipelineStage(model, rank, 2, torch.device("cpu"))
        schedule = pipelining.Schedule1F1B(stage, 4, nn.functional.mse_loss)
    else:
        model = globals()[sys.argv[1]](model)
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    batch = torch.ones(16, WIDTH)
    for _ in range(8):
        if schedule is None:
            model(batch).sum().backward()
        else:
            schedule.step(*[batch][rank:], target=batch)
        sgd.step()
        sgd.zero_grad()


forked_ranks.run(main, 2)
