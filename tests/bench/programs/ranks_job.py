"""ranks_job.py JOB [--fixed] [--steps N] trains on two gloo ranks, with one fault of communication.

It prints the mean milliseconds of a step. The comment `# JOB` marks the line to blame.
"""

import argparse
import contextlib
import os
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

RANKS = 2
WARMUP = 3

# Runs the forward and backward passes of one update.
Passes = Callable[[], None]
Job = tuple[nn.Module, Passes]


def layers(count: int, width: int) -> nn.Sequential:
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(count)))


def shard(model: nn.Module, units: list[nn.Module], **options: Any) -> None:
    from torch.distributed.fsdp import fully_shard

    mesh = dist.init_device_mesh("cpu", (RANKS,))
    for unit in (*units, model):
        fully_shard(unit, mesh=mesh, **options)


def ddp_accumulation(fixed: bool) -> Job:
    model = nn.parallel.DistributedDataParallel(layers(2, 1024))
    x = torch.randn(48, 1024)

    def passes() -> None:
        for micro in range(4):
            with model.no_sync() if fixed and micro < 3 else contextlib.nullcontext():
                model(x).sum().backward()  # ddp-accumulation

    return model, passes


def average_gradients(model: nn.Module) -> None:
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad)  # own-accumulation tiny-reductions
        parameter.grad /= RANKS


def own_accumulation(fixed: bool) -> Job:
    model = layers(2, 1024)
    x = torch.randn(48, 1024)

    def passes() -> None:
        for micro in range(4):
            model(x).sum().backward()
            if not fixed or micro == 3:
                average_gradients(model)

    return model, passes


def tiny_reductions(fixed: bool) -> Job:
    model = layers(40, 48)
    x = torch.randn(1024, 48)

    def passes() -> None:
        model(x).sum().backward()
        if not fixed:
            average_gradients(model)
            return
        gradients = [parameter.grad for parameter in model.parameters()]
        flat = torch.cat([gradient.view(-1) for gradient in gradients])
        dist.all_reduce(flat)
        torch._foreach_copy_(
            [gradient.view(-1) for gradient in gradients],
            (flat / RANKS).split([gradient.numel() for gradient in gradients]),
        )

    return model, passes


def fsdp_accumulation(fixed: bool) -> Job:
    model = layers(3, 1024)
    shard(model, list(model), reshard_after_forward=False)
    x = torch.randn(128, 1024)

    def passes() -> None:
        for micro in range(4):
            model.set_requires_gradient_sync(not fixed or micro == 3)
            model.set_reshard_after_backward(micro == 3)
            model(x).sum().backward()  # fsdp-accumulation

    return model, passes


def fsdp_regathering(fixed: bool) -> Job:
    model = layers(4, 1024)
    shard(model, list(model), reshard_after_forward=not fixed)
    x = torch.randn(16, 1024)
    return model, lambda: model(x).sum().backward()  # fsdp-regathering


def fsdp_small_units(fixed: bool) -> Job:
    model = layers(32, 64)
    shard(model, [] if fixed else list(model))
    x = torch.randn(1024, 64)
    return model, lambda: model(x).sum().backward()  # fsdp-small-units


def tensor_gathering(fixed: bool) -> Job:
    from torch.distributed.tensor import Replicate, parallel

    narrow, wide = 64, 2048
    model = nn.Sequential(nn.Linear(narrow, wide), nn.ReLU(), nn.Linear(wide, narrow))
    whole = {} if fixed else {"output_layouts": Replicate()}
    plan = {
        "0": parallel.ColwiseParallel(**whole),
        "2": parallel.RowwiseParallel(input_layouts=None if fixed else Replicate()),
    }
    parallel.parallelize_module(model, dist.init_device_mesh("cpu", (RANKS,)), plan)
    x = torch.randn(2048, narrow)
    return model, lambda: model(x).sum().backward()  # tensor-gathering


def pipeline(depths: tuple[int, int], micro_batches: int, schedule: str) -> Job:
    from torch.distributed import pipelining

    rank = dist.get_rank()
    model = layers(depths[rank], 256)
    stage = pipelining.PipelineStage(model, rank, RANKS, torch.device("cpu"))
    runner = getattr(pipelining, schedule)(stage, micro_batches, loss_fn=F.mse_loss)
    x = torch.randn(4096, 256)
    inputs, targets = ((x,), {}) if rank == 0 else ((), {"target": x})
    return model, lambda: runner.step(*inputs, **targets)  # pipeline-unfilled pipeline-uneven


def own_pipeline(fixed: bool) -> Job:
    model = layers(4, 256)
    chunks = torch.randn(4096, 256).chunk(8 if fixed else 1)

    def first_stage() -> None:
        outputs = []
        for chunk in chunks:
            outputs.append(model(chunk))
            dist.send(outputs[-1].detach(), 1)
        for output in outputs:
            gradient = torch.empty_like(output)
            dist.recv(gradient, 1)  # own-pipeline
            output.backward(gradient)

    def last_stage() -> None:
        inputs, losses = [torch.empty_like(chunk) for chunk in chunks], []
        for x in inputs:
            dist.recv(x, 0)
            losses.append(model(x.requires_grad_()).sum())
        for x, loss in zip(inputs, losses):  # noqa: B905
            loss.backward()
            dist.send(x.grad, 0)

    return model, last_stage if dist.get_rank() else first_stage


JOBS: dict[str, Callable[[bool], Job]] = {
    "ddp-accumulation": ddp_accumulation,
    "own-accumulation": own_accumulation,
    "tiny-reductions": tiny_reductions,
    "fsdp-accumulation": fsdp_accumulation,
    "fsdp-regathering": fsdp_regathering,
    "fsdp-small-units": fsdp_small_units,
    "tensor-gathering": tensor_gathering,
    "pipeline-unfilled": lambda fixed: pipeline((4, 4), 8 if fixed else 1, "ScheduleGPipe"),
    "pipeline-uneven": lambda fixed: pipeline((4, 4) if fixed else (2, 6), 8, "Schedule1F1B"),
    "own-pipeline": own_pipeline,
}


def train(rank: int, store: str, options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)
    model, passes = JOBS[options.job](options.fixed)
    optimizer = torch.optim.SGD(model.parameters(), 1e-9)
    ends = []
    for _ in range(WARMUP + options.steps):
        passes()
        optimizer.step()
        optimizer.zero_grad()
        ends.append(time.perf_counter())
    dist.barrier()
    dist.destroy_process_group()
    if rank == 0:
        print(1e3 * (ends[-1] - ends[WARMUP - 1]) / options.steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--fixed", action="store_true")
    parser.add_argument("--steps", type=int, default=15)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        arguments = (f"{folder}/store", parser.parse_args())
        torch.multiprocessing.start_processes(train, arguments, RANKS, start_method="fork")
