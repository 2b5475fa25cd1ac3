"""A loop with no fault, or with the one that its argument names."""

import os
import signal
import sys

import torch

# An optimizer would import it later. On a busy machine that may take longer than the 30 seconds for
# which the model's memory waits to be told what it is for.
import torch._dynamo
from torch import nn

fault = sys.argv[1] if len(sys.argv) > 1 else None


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, stride=2)
        self.layers = nn.ModuleList(nn.Linear(64, 64) for _ in range(2))
        self.frozen = nn.Linear(8 * 15 * 15, 64).requires_grad_(False)
        self.register_buffer("scale", torch.ones(64))

    def forward(self, images):
        features = self.frozen(self.stem(images).flatten(1)) * self.scale
        for layer in self.layers:
            features = layer(features).relu()
        return features


torch.manual_seed(0)
model = Net()
adam = torch.optim.Adam(model.stem.parameters(), foreach=True)
adam.add_param_group({"params": model.layers.parameters()})
for step in range(12):
    images = torch.randn(256, 3, 32, 32)
    adam.zero_grad()
    with torch.profiler.record_function("forward"):
        errors = model(images).square().mean(1)
    if fault == "indexing":
        errors = torch.stack([errors[at] * 2 for at in range(len(errors))])
    else:
        errors = errors * 2
    if fault == "kill" and step == 7:
        os.kill(os.getpid(), signal.SIGKILL)
    errors.mean().backward()
    adam.step()
    print(errors.mean().item().hex())
