"""Three ranks train with DDP. In step 10, or before or after the loop, they do what argv[1] names.

A pause lasts for argv[2] seconds. The comments mark the lines that a verdict is to name.
"""

import contextlib
import ctypes
import datetime
import os
import signal
import sys
import time
from pathlib import Path

import forked_ranks
import torch
from torch import distributed as dist
from torch.utils.data import DataLoader, Dataset

KIND = sys.argv[1]
PAUSE_S = float(sys.argv[2]) if len(sys.argv) > 2 else 0
STEPS = 20


def begin():
    print("begun", time.monotonic(), flush=True)


def for_a_while():
    end = time.monotonic() + PAUSE_S
    while time.monotonic() < end:
        yield


class Samples(Dataset):
    def __init__(self, rank):
        self.rank = rank

    def __len__(self):
        return 10 if (KIND, self.rank) == ("fewer-batches", 1) else STEPS

    def __getitem__(self, index):
        if (KIND, self.rank, index) == ("worker", 1, 11):
            time.sleep(1000)  # worker
        return torch.ones(8)


class SlowToPickle:
    def __reduce__(self):
        time.sleep(PAUSE_S)
        return int, ()


def misbehave(groups):
    if KIND in {"asleep", "timeout"}:
        time.sleep(1000 if KIND == "asleep" else 4 * PAUSE_S)  # asleep
    elif KIND == "late":
        time.sleep(PAUSE_S)
    elif KIND == "spinning":
        flag = torch.zeros(())
        while flag.item() == 0: pass  # spinning  # fmt: skip  # noqa: E701
    elif KIND == "gil":
        ctypes.PyDLL(None).sleep(1000)  # gil
    elif KIND == "stopped":
        os.kill(os.getpid(), signal.SIGSTOP)  # stopped
    elif KIND == "receive":
        dist.recv(torch.ones(3), 0, groups[0])  # receive


def disagree(rank, groups):
    if KIND == "different" and rank == 1:
        dist.broadcast(torch.ones(3), 0)  # different
    elif KIND == "different" or (KIND == "skipped" and rank != 1):
        dist.barrier()
    elif KIND in {"order", "at-start", "at-end", "in-evaluation"} and rank == 1:
        dist.all_reduce(torch.ones(3), group=groups[1])  # order
    elif KIND in {"order", "at-start", "at-end", "in-evaluation"}:
        dist.all_reduce(torch.ones(3), group=groups[0])


def pause(model):
    if KIND == "operators":
        for _ in for_a_while():
            torch.ones(64, 64).sum()
    elif KIND == "eval-mode":
        model.eval()
        time.sleep(PAUSE_S)
        model.train()
    elif KIND == "torch-save":
        torch.save(SlowToPickle(), "state.pt")
    elif KIND == "upload":
        torch.save(model.state_dict(), "state.pt")
        time.sleep(PAUSE_S)
    elif KIND == "metrics":
        model.eval()
        model(torch.ones(8))
        model.train()
        end = time.monotonic() + PAUSE_S
        while time.monotonic() < end:
            pass
    elif KIND == "bytes":
        with Path("state.bin").open("wb", buffering=0) as file:
            for _ in for_a_while():
                file.write(bytes(100_000))
                time.sleep(0.02)


def evaluate(rank, model):
    model.eval()
    for batch in range(100):
        model(torch.ones(8))
        if (KIND, rank, batch) == ("own-evaluation", 1, 10):
            time.sleep(1000)  # own-evaluation
    time.sleep(PAUSE_S * (rank == 0))
    dist.barrier()
    model.train()


def in_step_ten(rank, model, groups):
    if KIND in {"own-evaluation", "after-evaluation"}:
        evaluate(rank, model.module)
    if rank == 1:
        begin()
        misbehave(groups)
    if KIND == "in-evaluation":
        model.eval()
    if not KIND.startswith("at-"):
        disagree(rank, groups)
    if rank == 0:
        pause(model.module)
    if PAUSE_S:
        dist.barrier(groups[2])


def outside_the_loop(rank, groups, moment):
    if moment == KIND:
        begin()
        disagree(rank, groups)
    elif KIND == "slow-ends":
        time.sleep(PAUSE_S * (rank == 0))
        dist.barrier()


def train(rank):
    timeout = datetime.timedelta(seconds=3 * PAUSE_S if KIND == "timeout" else 1000)
    groups = [dist.new_group(timeout=timeout) for _ in range(3)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(Samples(rank), num_workers=2 if KIND == "worker" else 0)
    outside_the_loop(rank, groups, "at-start")
    for step, batch in enumerate(loader):
        if (KIND, rank) == ("first-step", 1):
            time.sleep(1000)  # first-step
        if step == 10:
            in_step_ten(rank, model, groups)
        model(batch).sum().backward()  # skipped
        optimizer.step()
    if KIND == "fewer-batches":
        begin()
        time.sleep(1000)  # fewer-batches
    outside_the_loop(rank, groups, "at-end")


def main(rank):
    # A daemon may have no loader workers.
    torch.multiprocessing.current_process().daemon = False
    with contextlib.suppress(RuntimeError) if KIND == "timeout" else contextlib.nullcontext():
        train(rank)
    os._exit(0)


if "RANK" in os.environ:
    forked_ranks.join(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    main(dist.get_rank())
# An optimizer imports this, which takes each rank seconds.
__import__("torch._dynamo")
forked_ranks.run(main, 3)
