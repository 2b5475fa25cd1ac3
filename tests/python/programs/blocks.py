"""Records blocks of one process, whose model is older than all of them, and prints what it saw."""

import gc
import json
import multiprocessing
import os
import sys
import threading

import stepscope
import torch
from torch import nn


def train(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
        scheduler.step()


def state():
    step = torch.optim.Adam.step
    hooked = (nn.Module.train, torch.save, gc.collect, sys.exit, sys.excepthook, step.__code__)
    loader = torch.utils.data.DataLoader.__iter__
    return (*hooked, loader, dict(os.environ), list(sys.meta_path), list(gc.callbacks))


def load(**options):
    data = torch.utils.data.TensorDataset(torch.ones(6, 2))
    return torch.utils.data.DataLoader(data, 2, num_workers=1, **options)


def work_until(done):
    while not done.is_set():
        with stepscope.scope("beside"):
            torch.ones(3).add_(1)
        done.wait(0.001)


if __name__ == "__main__":
    model = nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 10))
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 100)
    batch, idle = torch.ones(16, 300), torch.ones(123_457)
    train(2)
    before = state()

    with stepscope.record("first.sqlite"):
        with stepscope.scope("only in the first"):
            torch.zeros(20_000_001).cos()
        train(5)
    seen = {"is_as_before": state() == before}

    train(7)
    del idle
    between = torch.ones(76_543)
    with stepscope.record("second.sqlite"):
        train(3)

    windows = []
    plan = torch.profiler.schedule(skip_first=1, wait=1, warmup=1, active=2, repeat=2)
    with stepscope.record("windows.sqlite", schedule=plan, on_window=windows.append):
        train(12)
    query = "SELECT number FROM steps ORDER BY number"
    seen["windows"] = [[row["number"] for row in each.sql(query)] for each in windows]

    lasting = load(persistent_workers=True)
    with stepscope.record("workers.sqlite", all_detail=True):
        list(lasting)
    # The server is older than the second block.
    multiprocessing.set_forkserver_preload(["torch"])
    for name in ("served.sqlite", "served_again.sqlite"):
        with stepscope.record(name, all_detail=True):
            list(load(multiprocessing_context="forkserver"))

    graphs = []
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    for _ in range(2):
        compiled(batch)
        with stepscope.record("compiled.sqlite"):
            compiled(batch)
    seen["graphs"] = len(graphs)

    thread = threading.Thread(target=work_until, args=[done := threading.Event()])
    thread.start()
    for number in range(5):
        with stepscope.record(f"threads{number}.sqlite", spool_mb=2 + number % 3):
            train(1)
            done.wait(0.05)
    done.set()
    thread.join()
    print(json.dumps(seen))
