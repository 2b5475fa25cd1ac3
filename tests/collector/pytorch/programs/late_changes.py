"""Does new things long after the hooks have settled, and ends while daemon threads are in them."""

import itertools
import threading
import time

import torch
from torch.utils.data import DataLoader, IterableDataset


class Endless(IterableDataset):
    def __iter__(self):
        for number in itertools.count():
            is_loading.set()
            time.sleep(0.001)
            yield number


class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # Python is ending, and unwinds each daemon thread that wakes.


def in_backward(gradient):
    with torch.profiler.record_function("in backward"):
        time.sleep(0.5)  # Only a slow step keeps its ranges.
        return gradient


weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.1)
for step in range(60):
    if step == 40:
        del optimizer  # The next may get its address.
        optimizer = torch.optim.Adam([weight])
    loss = weight.sum()
    if step == 50:
        loss.register_hook(in_backward)
    with torch.profiler.record_function("around backward"):
        loss.backward()
    optimizer.step()

is_loading = threading.Event()
threading.Thread(target=next, args=[iter(DataLoader(Endless(), 10**6))], daemon=True).start()
is_loading.wait()
torch.lingers = Lingers()
