"""What a profiler could break, each with a line of output that must not depend on recording."""

import copy
import gc
import io
import pickle
import threading
import weakref

import torch
from torch import nn
from torch.nn.utils import prune
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
model = nn.Sequential(nn.LazyLinear(8), nn.Linear(8, 8))
model(torch.ones(1, 4))
adam = torch.optim.Adam(model.parameters())


def train(times=1):
    for _ in range(times):
        adam.zero_grad()
        checkpoint(model, torch.ones(2, 4), use_reentrant=False).sum().backward()
        adam.step()


train(3)
print([sorted(vars(each)) for each in (model, model[1], adam, model[1].weight)])
print(copy.deepcopy((model, adam))[0](torch.ones(4)).tolist())
print(pickle.loads(pickle.dumps((model, adam)))[1].state_dict()["state"][0]["step"])
saved = io.BytesIO()
torch.save([model, adam], saved)
print(b"stepscope" in saved.getvalue())
prune.l1_unstructured(model[1], "weight", 0.5)
train()
torch.utils.swap_tensors(model[1].bias, nn.Parameter(torch.zeros(8)))

print(torch.func.vmap(torch.func.grad(lambda x: model(x).sum()))(torch.ones(2, 4)).tolist())
print(torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]).mul(2).unbind()[1].tolist())
print(torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged).sin().dim())
print((torch.eye(2).to_sparse() @ torch.ones(2, 2)).tolist())
print(nn.Linear(2, 3, device="meta")(torch.ones(2, device="meta")).shape)
print(torch.export.export(nn.ReLU(), (torch.ones(2),)).module()(torch.ones(2)).tolist())
try:
    model(torch.ones(5))
except RuntimeError as error:
    print(error)
try:
    torch.empty(1 << 50)
except RuntimeError as error:
    print("memory" in str(error))

handed_over = torch.profiler.record_function("handed over").__enter__()
other = threading.Thread(
    target=lambda: (torch.ones(7).cummax(0), handed_over.__exit__(None, None, None))
)
other.start()
other.join()
train()

gc.disable()
watched = weakref.ref(model), weakref.ref(model[0].weight)
model = adam = None
gc.collect()
print([each() for each in watched])
