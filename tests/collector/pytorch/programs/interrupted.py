"""Counts the exceptions of a signal handler that reach the loop, wherever the signal lands."""

import random
import signal
import time

import torch
from torch import nn

ROUNDS = 150


def raising(kind):
    def handle(*_):
        raise kind

    return handle


model = nn.Linear(4, 4)
sgd = torch.optim.SGD(model.parameters(), lr=0.01)


def train():
    # A module that is made anew is named and forgotten in each step.
    nn.MSELoss()(model(torch.ones(4)), torch.ones(4)).backward()
    sgd.step()


train()
for kind in (KeyboardInterrupt, TimeoutError):
    signal.signal(signal.SIGALRM, raising(kind))
    caught = 0
    for _ in range(ROUNDS):
        try:
            deadline = time.monotonic() + 0.5
            signal.setitimer(signal.ITIMER_REAL, random.uniform(0.0005, 0.002))
            while time.monotonic() < deadline:
                train()
        except kind:
            caught += 1
        torch.set_grad_enabled(True)
    print(caught)
