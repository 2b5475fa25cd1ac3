"""Short epochs, whose workers are slow to start, with a validation after the sixth."""

import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader

variant = sys.argv[1]
samples = torch.randn(8, 64)
loader = DataLoader(
    samples,
    num_workers=2,
    worker_init_fn=lambda _: time.sleep(0.1),
    multiprocessing_context="fork",
    persistent_workers=variant != "anew",
)
model = nn.Linear(64, 1)
sgd = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)
for epoch in range(8):
    for batch in loader:
        sgd.zero_grad()
        model(batch).square().mean().backward()
        time.sleep(0.03)  # As long as a real model would take, without its noise.
        sgd.step()
    if variant == "validated" and epoch == 5:
        with torch.no_grad():
            for held_out in DataLoader(samples):
                model(held_out)
                time.sleep(0.15)
