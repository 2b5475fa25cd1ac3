"""scaled_steps.py FOLDER repeats the run of scaled_steps.cpp, and prints the steps it skipped."""

import sys

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import prune

start, run, end = (
    load_file(f"{sys.argv[1]}/{name}.safetensors") for name in ["start", "run", "end"]
)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))
model.load_state_dict(start)
weights = [(model[0], "weight"), (model[2], "weight")]
prune.global_unstructured(weights, prune.L1Unstructured, amount=0.3)
prune.l1_unstructured(*weights[0], amount=0.25)
masks = {name: mask.bool() for name, mask in model.named_buffers()}

sgd = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**22, growth_interval=3)
skipped = 0
for scale in run["scales"].tolist():
    before = scaler.get_scale()
    sgd.zero_grad()
    with torch.autocast("cpu", torch.float16):
        loss = nn.functional.cross_entropy(model(run["inputs"]), run["labels"])
    scaler.scale(loss).backward()
    scaler.step(sgd)
    scaler.update()
    assert scaler.get_scale() == scale
    skipped += scale < before

for weight in weights:
    prune.remove(*weight)
torch.testing.assert_close(end, model.state_dict() | masks, rtol=0, atol=2e-3)
print(skipped)
