"""Three ranks call collectives in every way that PyTorch has. Each size is used once."""

import datetime
import time

import forked_ranks
import torch
from torch import distributed as dist
from torch._library.fake_class_registry import FakeScriptObject
from torch._subclasses import FakeTensorMode
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh


def in_a_graph(tensor):
    dist.all_reduce(tensor)
    return tensor + 1


def without_data():
    """The compiler makes such calls. They reach no other rank."""
    if torch.__version__ < "2.13":
        return
    with FakeTensorMode():
        dist.all_reduce(torch.ones(18))
        send = torch.ops.c10d.send.default
        send.py_impl(torch._C.DispatchKey.Meta)(lambda *_: None)
        send([torch.ones(18)], FakeScriptObject(object(), "ProcessGroup", None), 0, 0)


def in_the_world(rank):
    dist.all_reduce(torch.ones(11))  # plain
    dist.broadcast(torch.ones(12, dtype=torch.float64), 1)
    dist.all_gather([torch.ones(13) for _ in range(3)], torch.ones(13))
    dist.reduce_scatter_tensor(torch.ones(14), torch.ones(42))
    dist.all_to_all_single(torch.ones(15), torch.ones(15))
    functional.all_reduce(torch.ones(16), "sum", dist.group.WORLD).sum()  # functional
    with torch.inference_mode():
        dist.all_reduce(torch.ones(17))
    without_data()
    with dist._coalescing_manager():
        dist.all_reduce(torch.ones(9))
        dist.all_reduce(torch.ones(10))
    dist.monitored_barrier()
    torch.compile(in_a_graph, backend="aot_eager", fullgraph=True)(torch.ones(20))
    dist.all_gather_object([None] * 3, rank)  # objects


def in_pairs(rank):
    ends = dist.new_group([0, 2], group_desc="ends")
    if rank == 1:
        return
    other = 2 - rank
    dist.all_reduce(torch.ones(21), group=ends)
    if rank == 0:
        time.sleep(0.3)
        dist.send(torch.ones(22), other, ends)  # late
        dist.send(torch.ones(23), other, ends)
    else:
        dist.recv(torch.ones(22), other, ends)  # early
        dist.recv(torch.ones(23), group=ends)
    batch = [dist.P2POp(call, torch.ones(24), other, ends) for call in (dist.isend, dist.irecv)]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    work = (dist.isend if rank == 0 else dist.irecv)(torch.ones(25), other, ends)
    time.sleep(0.3)
    work.wait()


class OwnWork(dist.Work):
    def wait(self, *arguments):
        return super().wait(*arguments)


def wait_for_own_work():
    try:
        OwnWork().wait(datetime.timedelta(milliseconds=1))
    except RuntimeError as error:
        print(str(error).splitlines()[0], flush=True)


def main(rank):
    init_device_mesh("cpu", (3,), mesh_dim_names=("tp",))
    in_the_world(rank)
    in_pairs(rank)
    wait_for_own_work()
    dist.barrier()
    dist.destroy_process_group()
    forked_ranks.join(rank, 3, "second-store")
    dist.all_reduce(torch.ones(31))


forked_ranks.run(main, 3)
