"""One model of far more weights than activations under each wrapper in turn, over gloo."""

import copy
import gc

import stepscope
import torch
import torch.distributed.nn  # Before DistributedDataParallel, as in two_ranks.py.
from torch import distributed, nn
from torch.distributed import fsdp


def make_model():
    return nn.Sequential(*(nn.Linear(512, 512, bias=False) for _ in range(4)))


def train(model, after_step=lambda: None):
    sgd = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        model(torch.randn(2, 512)).sum().backward()
        sgd.step()
        sgd.zero_grad()
        after_step()


def ddp():
    train(nn.parallel.DistributedDataParallel(make_model()))


def fsdp1():
    policy = fsdp.wrap.ModuleWrapPolicy([nn.Linear])
    cpu = torch.device("cpu")
    train(fsdp.FullyShardedDataParallel(make_model(), auto_wrap_policy=policy, device_id=cpu))


def fsdp2():
    model = make_model()
    for module in (*model, model):
        fsdp.fully_shard(module)
    train(model)


def averages():
    model = make_model()
    swa = torch.optim.swa_utils.AveragedModel(model)
    twin = copy.deepcopy(model)
    shadows = [weight.detach().clone() for weight in model.parameters()]

    @torch.no_grad()
    def update():
        swa.update_parameters(model)
        versions = zip(model.parameters(), twin.parameters(), shadows, strict=True)
        for weight, copied, shadow in versions:
            copied.copy_(0.9 * copied + 0.1 * weight)
            shadow.mul_(0.9).add_(weight, alpha=0.1)

    train(model, update)


distributed.init_process_group("gloo")
for case in (averages, ddp, fsdp1, fsdp2):
    with stepscope.scope(f"case {case.__name__}"):
        case()
    gc.collect()
distributed.destroy_process_group()
