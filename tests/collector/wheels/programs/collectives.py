"""Two ranks call NCCL's collectives, alone and in batches. Each size is used once."""

import os

import torch
from torch import distributed as dist

rank = int(os.environ["RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
both = dist.new_group([0, 1], group_desc="both")


def ones(count):
    return torch.ones(count, device="cuda")


dist.all_reduce(ones(11))  # plain
dist.all_gather_into_tensor(ones(24), ones(12), both, async_op=True).wait()
with dist._coalescing_manager(device=torch.device("cuda")):
    dist.all_reduce(ones(6))
    dist.all_reduce(ones(7))
(dist.recv if rank else dist.send)(ones(14), 1 - rank)
batch = [dist.P2POp(dist.irecv, ones(16 - rank), 1 - rank)]
batch.append(dist.P2POp(dist.isend, ones(15 + rank), 1 - rank))
for work in dist.batch_isend_irecv(batch):
    work.wait()
dist.broadcast(ones(17), 0)
torch.cuda.synchronize()
dist.destroy_process_group()
