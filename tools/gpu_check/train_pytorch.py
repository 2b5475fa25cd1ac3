"""Trains a little on the GPU, and prints what PyTorch itself says of its memory."""

import torch

STEPS = 10

model = torch.nn.Sequential(torch.nn.Linear(1000, 3000), torch.nn.ReLU(), torch.nn.Linear(3000, 10))
model.cuda()
adam = torch.optim.Adam(model.parameters())
for _ in range(STEPS):
    adam.zero_grad()
    model(torch.randn(500, 1000).cuda()).square().mean().backward()
    adam.step()
torch.cuda.synchronize()

figures = torch.cuda.memory_stats()
weight_bytes = sum(each.nbytes for each in model.parameters())
print(STEPS, weight_bytes, figures["requested_bytes.all.peak"], figures["reserved_bytes.all.peak"])
