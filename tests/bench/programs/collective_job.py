"""Prints the CPU time of one tiny all-reduce, in microseconds. Its one rank waits for nobody."""

import os
import statistics
import time

import torch
from torch import distributed

CALLS = 500

# Waking a thread on another core costs several times what is to be measured.
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
weight = torch.ones(4)
optimizer = torch.optim.SGD([weight], lr=0)
costs_us = []
for _ in range(40):
    start = time.process_time()
    for _ in range(CALLS):
        distributed.all_reduce(weight)
    costs_us.append((time.process_time() - start) / CALLS * 1e6)
    optimizer.step()
print(statistics.median(costs_us))
distributed.destroy_process_group()
