"""A loop that waits for its data, in a block if the argument names a trace."""

import contextlib
import sys
import time

import stepscope
import torch


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 30

    def __getitem__(self, index):
        time.sleep(0.05)
        return torch.ones(64)


model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters())
with stepscope.record(sys.argv[1], all_detail=True) if sys.argv[1:] else contextlib.nullcontext():
    for batch in torch.utils.data.DataLoader(Slow()):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
