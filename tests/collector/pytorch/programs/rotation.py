"""Compiles a rotation whose angle changes: a Python "number", a "tensor", or one with a "break"."""

import math
import sys

import stepscope
import torch
from torch import nn

form = sys.argv[1]


def rotate(points, angle):
    with stepscope.scope("rotate"):
        if form == "number":
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            matrix = torch.tensor([[cos, sin], [-sin, cos]])
        else:
            cos, sin = torch.cos(torch.deg2rad(angle)), torch.sin(torch.deg2rad(angle))
            matrix = torch.stack([cos, sin, -sin, cos]).view(2, 2)
        if form == "break" and points.sum() > 1e9:
            points = -points
        return points @ matrix


torch.manual_seed(0)
model = torch.compile(
    nn.Sequential(nn.Linear(2, 256), nn.Tanh(), nn.Linear(256, 1)), backend="aot_eager"
)
augment = torch.compile(rotate, backend="aot_eager")
sgd = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)


@torch.compile(backend="eager")
def update():
    sgd.step()
    stepscope.counter("rate", 0.01)


for step in range(14):
    angle = 7.5 * step if form == "number" else torch.tensor(7.5 * step)
    loss = model(augment(torch.randn(4096, 2), angle)).square().mean()
    sgd.zero_grad()
    loss.backward()
    if "compiled-update" in sys.argv:
        update()
    else:
        sgd.step()
print(loss.item().hex())
counters = torch._dynamo.utils.counters
print(counters["stats"]["unique_graphs"], counters["stats"]["calls_captured"])
