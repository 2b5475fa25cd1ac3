"""Uses the functions that recording hooks in ways that a plain Python function would not bear."""

import copy
import gc
import pickle
import sys
import tracemalloc

import torch
from safetensors.torch import save_file


class Tools:
    collect = gc.collect
    set_threads = torch.set_num_threads


@torch.compile(backend="eager")
def collect_between(x):
    y = x + 1
    gc.collect()
    torch.set_num_threads(1)
    return y * 2


def trace(frame, event, _):
    traced.append((event, frame.f_code.co_name))


Tools().collect()
Tools().set_threads(1)
for function in (gc.collect, torch.set_num_threads, tracemalloc.start, torch.save, save_file):
    print(function.__name__, pickle.loads(pickle.dumps(function)) is copy.deepcopy(function))
print(collect_between(torch.ones(1)))

weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.1)
traced = []
start_tracing = sys.settrace
start_tracing(trace)
sys.settrace(None)
print(traced)

sys.settrace(trace)  # Stays on.
for _ in range(2):
    weight.sum().backward()
    optimizer.step()
