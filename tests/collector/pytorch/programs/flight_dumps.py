"""Three ranks over gloo dump their flight records: when all is well, and while two wait."""

import multiprocessing
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

FOLDER = Path(sys.argv[1])


def dump(moment, rank):
    c10d = torch._C._distributed_c10d
    forms = {
        "frames": c10d._dump_fr_trace(),
        "bare": c10d._dump_fr_trace(includeStackTraces=False),
        "json": c10d._dump_fr_trace_json(),
    }
    for form, content in forms.items():
        (FOLDER / moment / form).mkdir(parents=True, exist_ok=True)
        (FOLDER / moment / form / f"trace_{rank}").write_bytes(content)


def run(rank, all_have_dumped):
    dist.init_process_group("gloo", f"file://{FOLDER}/store", rank=rank, world_size=3)
    pair = dist.new_group([1, 2])
    values = torch.ones(8)
    for _ in range(3):
        if rank > 0:
            dist.all_reduce(values, group=pair)
        dist.all_reduce(values)
    dist.barrier()
    # Gloo retires a call on its own thread, a moment after the call has returned.
    while b'"retired":false' in torch._C._distributed_c10d._dump_fr_trace_json():
        time.sleep(0.01)
    dump("healthy", rank)
    if rank != 2:
        dist.all_reduce(values, group=pair if rank == 1 else None, async_op=True)
    dump("hung", rank)
    all_have_dumped.wait()
    os._exit(0)


if not hasattr(torch._C._distributed_c10d, "_dump_fr_trace"):
    sys.exit(0)
os.environ["TORCH_FR_BUFFER_SIZE"] = "100"
context = multiprocessing.get_context("fork")
barrier = context.Barrier(3)
ranks = [context.Process(target=run, args=(rank, barrier)) for rank in range(3)]
for process in ranks:
    process.start()
for process in ranks:
    process.join()
