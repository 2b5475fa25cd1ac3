"""Runs wholly under torch.profiler, and prints how often that saw each operator."""

import collections
import json
from pathlib import Path

import torch
from torch import nn

# The first optimizer imports the compiler. With stacks, that would be most of the profile.
torch.optim.Adam([torch.ones(1)]).step()
profiler = torch.profiler.profile(record_shapes=True, profile_memory=True, with_stack=True)
with profiler, torch.profiler.record_function("profiled"):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 2))
    adam = torch.optim.Adam(model.parameters())
    for _ in range(3):
        adam.zero_grad()
        model(torch.rand(2, 3, 8, 8)).sum().backward()
        adam.step()
profiler.export_chrome_trace("kineto.json")
events = json.loads(Path("kineto.json").read_text())["traceEvents"]
assert any(event["name"] == "[memory]" for event in events)
names = [event["name"] for event in events if event.get("cat") in ("cpu_op", "user_annotation")]
print(json.dumps(collections.Counter(names)))
