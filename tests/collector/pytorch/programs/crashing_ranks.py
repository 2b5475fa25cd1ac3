"""Three ranks on gloo, of which rank 1 fails in its sixth step, in the way that is named.

Usage: crashing_ranks.py FAULT [fork|spawn|parent]. With no second word, a launcher starts it.
"""

import contextlib
import ctypes
import datetime
import multiprocessing
import os
import signal
import sys
import threading
import time
from pathlib import Path

import torch
from torch import distributed
from torch.distributed.elastic.multiprocessing.errors import record

FAULT = sys.argv[1]
SECRET = "hunter2"
WORLD_SIZE = 3


class Samples(torch.utils.data.Dataset):
    def __init__(self, rank):
        self.rank = rank

    def __len__(self):
        return 12

    def __getitem__(self, index):
        if (self.rank, index) == (1, 5) and FAULT == "worker-raises":
            raise KeyError(SECRET)  # In the worker.
        if (self.rank, index) == (1, 5) and FAULT == "worker-killed":
            time.sleep(1), os.kill(os.getpid(), signal.SIGKILL)  # The worker's end.
        return torch.ones(4)


def fail():
    if FAULT in ("raise", "cleanup", "once"):
        raise ValueError(SECRET)  # The fault.
    if FAULT == "exit":
        sys.exit(3)
    if FAULT == "hard-exit":
        os._exit(4)
    if FAULT == "segfault":
        time.sleep(1), ctypes.string_at(0)
    if FAULT == "kill":
        time.sleep(1), os.kill(os.getpid(), signal.SIGKILL)  # As without memory.
    if FAULT == "stuck":
        time.sleep(600)
    if FAULT in ("interrupt", "terminate"):
        for pid in (os.getppid(), *map(int, Path("pids").read_text().split()), os.getpid()):
            os.kill(pid, signal.SIGINT if FAULT == "interrupt" else signal.SIGTERM)
        time.sleep(600)
    if FAULT == "handled":
        thread = threading.Thread(target=lambda: 1 / 0)
        thread.start()
        thread.join()
        with contextlib.suppress(SystemExit):
            sys.exit(2)


def train(rank):
    model = torch.nn.Linear(4, 4)
    workers = int(FAULT.startswith("worker") and rank == 1)
    is_faulty = rank == 1 and os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") == "0"
    for step, batch in enumerate(torch.utils.data.DataLoader(Samples(rank), num_workers=workers)):
        if is_faulty and step == 5:
            if FAULT == "return":
                return
            fail()
        model(batch).sum().backward()
        distributed.all_reduce(model.weight.grad)


def run(rank, store=None):
    if FAULT == "before-joining" and rank == 1:
        time.sleep(1)
        raise FileNotFoundError(SECRET)
    timeout = datetime.timedelta(seconds=4 if FAULT == "stuck" else 120)
    distributed.init_process_group("gloo", store, timeout, WORLD_SIZE if store else -1, rank)
    if rank != 1:
        with Path("pids").open("a") as file:
            print(os.getpid(), file=file)
    try:
        train(rank)
    finally:
        distributed.destroy_process_group()
        if FAULT == "cleanup" and rank == 1:
            time.sleep(600)  # Its victims end long before it does.


def main():
    how, store = sys.argv[2:], Path("store").absolute().as_uri()
    if how == ["spawn"]:
        torch.multiprocessing.spawn(run, (store,), WORLD_SIZE)
    elif how == ["fork"]:
        torch.multiprocessing.start_processes(run, (store,), WORLD_SIZE, start_method="fork")
    elif how == ["parent"]:
        fork = multiprocessing.get_context("fork")
        for rank in range(1, WORLD_SIZE):
            fork.Process(target=run, args=(rank, store)).start()
        run(0, store)
    else:
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "")
        record(run)(int(os.environ["RANK"]), store + attempt)


if __name__ == "__main__":
    main()
