"""Trains for 60 steps, keeps a tensor of each, and saves a checkpoint in step 42."""

import time

import stepscope
import torch

model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
adam = torch.optim.Adam(model.parameters())
kept = []
for step, batch in enumerate(torch.utils.data.DataLoader(torch.ones(60 * 8, 32), batch_size=8)):
    if step == 42:
        with torch.profiler.record_function("checkpoint"), stepscope.scope("upload"):
            time.sleep(1)
    adam.zero_grad()
    loss = model(batch).sum()
    loss.backward()
    kept.append(torch.ones(100))
    stepscope.counter("loss", loss)
    adam.step()
