"""Records blocks on a GPU, and prints PyTorch's own peak of memory in each.

With "early", CUDA has started and the model has trained before the first block.
"""

import json
import sys

import clean_exit  # noqa: F401
import stepscope
import torch


def set_up():
    model = torch.nn.Linear(100, 300).cuda()
    return model, torch.optim.AdamW(model.parameters())


def train(model, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        model(torch.ones(33, 100, device="cuda")).sum().backward()
        optimizer.step()


job = None
if sys.argv[1] == "early":
    train(*(job := set_up()), 2)
peaks = {}
for name, steps in (("first", 3), ("untraced", 1), ("last", 2)):
    if job:
        torch.cuda.reset_peak_memory_stats()
    with stepscope.record(f"{name}.sqlite", gpu=name != "untraced"):
        job = job or set_up()
        torch.cuda.nvtx.range_push(f"marked {name}")
        train(*job, steps)
        torch.cuda.nvtx.range_pop()
    peaks[name] = torch.cuda.memory_stats()["requested_bytes.all.peak"]
    train(*job, 1)

# CUPTI is free for the program's own profiler.
with torch.profiler.profile() as profile:
    train(*job, 1)
peaks["profiled"] = any(each.device_type.name == "CUDA" for each in profile.events())
print(json.dumps(peaks))
