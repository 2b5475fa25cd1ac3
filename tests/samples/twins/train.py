"""Trains a twin on one fixed batch. It takes the samples' options and ends with their last line."""

import argparse
import contextlib
import statistics
import timeit

import torch
from models import MODELS, trainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", choices=MODELS)
for option in ["--steps", "--batch", "--threads"]:
    parser.add_argument(option, type=int, required=True)
parser.add_argument("--profile", action="store_true", help="run under torch.profiler")
options = parser.parse_args()

torch.set_num_threads(options.threads)
model = MODELS[options.model]()
inputs = model.random_inputs(options.batch)
step = trainer(model)
profiler = torch.profiler.profile(record_shapes=True, profile_memory=True)
with profiler if options.profile else contextlib.nullcontext():
    seconds = timeit.repeat(lambda: step(inputs), number=1, repeat=options.steps)
print(f"median step {1000 * statistics.median(seconds):.2f} ms")
