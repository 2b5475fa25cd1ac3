"""Short steps, and in every 60th an evaluation that keeps its graphs."""

import sys
import time

import torch


def evaluate():
    model.eval()
    outputs = [model(batch) for _ in range(8)]
    time.sleep(0.15)
    model.train()
    return outputs


model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(8)))
sgd = torch.optim.SGD(model.parameters(), 0)
batch = torch.ones(256, 64)
for step in range(1, int(sys.argv[1]) + 1):
    sgd.zero_grad()
    model(batch).sum().backward()
    sgd.step()
    time.sleep(0.005)
    if step % 60 == 0:
        evaluate()
