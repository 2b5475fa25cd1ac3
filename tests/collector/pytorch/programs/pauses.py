"""Trains with every kind of pause, and with what only looks like one. Sleeps make them long."""

import gc
import io
import os
import signal
import threading
import time
import warnings
from gc import collect

os.environ["CUDA_LAUNCH_BLOCKING"] = "1"

import torch
from safetensors.torch import save_file
from torch import nn, save
from torch.distributed import checkpoint
from torch.utils.data import DataLoader

warnings.simplefilter("ignore")
torch.set_num_threads(1)


class Slow(nn.Linear):
    def forward(self, x):
        time.sleep(0.002 if torch.is_grad_enabled() and self.training else 0.02)
        return super().forward(x)


model, teacher = Slow(4, 4), Slow(4, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
x = torch.ones(2, 4)
batches = DataLoader([x] * 3, batch_size=None)


def score():
    model.eval()
    with torch.no_grad():
        for batch in batches:  # Iterates.
            model(batch)
    model.train()


def validate_with_grad():
    model.eval()
    outputs = [model(x) for _ in range(3)]
    model.train()
    return outputs


@torch.no_grad()
def evaluate_in_training_mode():
    for _ in range(20):
        model(x)


@torch.no_grad()
def invalidate_retrieval_cache():
    time.sleep(0.4)


def gather():
    model.eval()
    with torch.no_grad():
        for _ in range(4):
            model(x)
    model.train()


class Interrupts:
    def __del__(self):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)


def is_interrupted_by_a_collection():
    """The signal comes while the collector frees what has no code of its own to run.

    The timer counts CPU time, so that losing the core cannot make it ring in the finalizer.
    """
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    garbage = [Interrupts(), [[] for _ in range(1_000_000)]]
    garbage.append(garbage)
    del garbage
    try:
        gc.collect()
        end = time.process_time() + 1
        while time.process_time() < end:
            pass
    except KeyboardInterrupt:
        return True
    return False


@torch.jit.script
def scripted(value: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        value += 0
    return value


save(x, "data.pt")
for step in range(16):
    if step % 8 == 0:
        gather()
    teacher.eval()
    with torch.no_grad():
        target = teacher(scripted(x))
    with torch.autograd.set_detect_anomaly(step == 14):
        (model(x) - target).sum().backward()
    optimizer.step()
    if step == 1:
        score()  # Evaluates over a loader.
    if step == 2:
        validate_with_grad()  # Forgets no_grad.
    if step == 4:
        evaluate_in_training_mode()  # Forgets eval.
    if step == 5:
        save(model.state_dict(), "model.pt")
    if step == 6:
        save_file(model.state_dict(), "model.safetensors")
    if step == 9:
        checkpoint.async_save(model.state_dict(), checkpoint_id="folder").result()
    if step == 10:
        save(model.state_dict(), io.BytesIO())
        writer = threading.Thread(target=save, args=(x, "background.pt"))
        writer.start()
        writer.join()
    if step == 3:
        invalidate_retrieval_cache()
    if step == 11:
        collect()  # Collects.
    if step == 12:
        print("interrupted", is_interrupted_by_a_collection())
score()  # At the end.
