"""A loop whose memory differs from step to step, and that ends badly.

`leak` keeps three tensors of each step and then runs out of memory. `grow` keeps nothing, but its
batches get larger; it is killed in a forward pass that is larger still.
"""

import os
import signal
import sys
import threading

import torch
from torch import nn

STEPS, LARGEST_STEP = 150, 77
leaks = sys.argv[1] == "leak"


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 96), nn.Tanh())

    def forward(self, batch, *, is_last):
        output = self.layers(batch)
        if is_last and leaks:
            torch.empty(1 << 50, dtype=torch.uint8)
        if is_last:
            os.kill(os.getpid(), signal.SIGKILL)
        return output.sum()


def rows_of(step):
    if step == LARGEST_STEP:
        return 2001
    return 101 + step * 37 % 300 if leaks else 101 + 2 * step


torch.set_num_threads(1)
model = Model()
optimizer = torch.optim.Adam(model.parameters())
kept = []
for step in range(STEPS + 1):
    optimizer.zero_grad()
    rows = 3001 if step == STEPS and not leaks else rows_of(step)
    model(torch.ones(rows, 64), is_last=step == STEPS).backward()
    if leaks:
        kept += [torch.zeros(500) for _ in range(3)]
    if step == 40:
        # Another thread frees what this one has made.
        helper = threading.Thread(target=list.clear, args=([torch.ones(9000)],))
        helper.start()
        helper.join()
    if step == 60 and os.fork() == 0:
        optimizer.zero_grad()
        os._exit(0)
    optimizer.step()
