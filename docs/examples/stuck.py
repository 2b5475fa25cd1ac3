"""Hangs under torchrun, because only rank 0 reaches the barrier after the checkpoint."""

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

for step in range(1, 41):
    loss = model(torch.randn(32, 64)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0 and dist.get_rank() == 0:
        torch.save(model.state_dict(), "checkpoint.pt")
        dist.barrier()
dist.destroy_process_group()
