"""replay.py MODEL FOLDER repeats what ten_steps left there, and prints both losses of each step."""

import json
import sys
from pathlib import Path

from models import MODELS, trainer
from safetensors.torch import load_file

model = MODELS[sys.argv[1]]()
folder = Path(sys.argv[2])
model.load_state_dict(load_file(folder / "weights.safetensors"))
step = trainer(model)

losses = {"engine": [], "pytorch": []}
for file in sorted(folder.glob("step-*")):
    inputs = load_file(file)
    losses["engine"].append(inputs.pop("loss").item())
    losses["pytorch"].append(step(inputs))
print(json.dumps(losses))
