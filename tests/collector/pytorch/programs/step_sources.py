"""Six steps, in the manner that the argument names."""

import sys

import stepscope
import torch
from torch import nn
from torch.utils.data import DataLoader

STEPS = 6
model = nn.Linear(4, 1)


def loss():
    return model(torch.ones(2, 4)).square().mean()


def two_optimizers():
    optimizers = [torch.optim.SGD([model.weight], lr=0.1), torch.optim.SGD([model.bias], lr=0.1)]
    for _ in range(STEPS):
        loss().backward()
        for each in optimizers:
            each.step()


def subclass():
    class Clipping(torch.optim.SGD):
        def step(self):
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            super().step()

    torch.optim.SGD(model.parameters(), lr=0.1)  # Only now is the parent's step hooked too.
    optimizer = Clipping(model.parameters(), lr=0.1)
    for _ in range(STEPS):
        loss().backward()
        optimizer.step()


def closure():
    def evaluate():
        optimizer.zero_grad()
        (value := loss()).backward()
        return value

    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)
    for _ in range(STEPS):
        optimizer.step(evaluate)


def accumulation():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for at, batch in enumerate(DataLoader(torch.ones(3 * STEPS, 4)), start=1):
        model(batch).sum().backward()
        if at % 3 == 0:
            optimizer.step()


def skipped_update():
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler("cpu", init_scale=8)
    for step in range(STEPS):
        optimizer.zero_grad()
        scaler.scale(loss() * (torch.inf if step in (0, 3) else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() == 2


def replaced_optimizer():
    for _ in range(STEPS):
        loss().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()


def only_batches():
    for at, batch in enumerate(DataLoader(torch.ones(100, 4)), start=1):
        model(batch)
        if at == STEPS:
            break


def marks():
    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=1, warmup=1, active=2)
    ) as profiler:
        for step in range(STEPS):
            with stepscope.scope("evaluate"):
                stepscope.counter("tensor", loss() * 0 + step)
            profiler.step()
            stepscope.step()


globals()[sys.argv[1]]()
