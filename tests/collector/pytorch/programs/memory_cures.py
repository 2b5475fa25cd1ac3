"""A small transformer or ResNet, trained with any of the cures for a high peak of memory.

Usage: memory_cures.py MODEL BATCH [CURE]. It prints the most that the process had resident.
"""

import gc
import os
import resource
import sys

import torch
import torch.distributed.nn  # Before DistributedDataParallel, as in two_ranks.py.
from torch import distributed, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

MODEL, BATCH, CURE = sys.argv[1], int(sys.argv[2]), "".join(sys.argv[3:])
WIDTH, HEADS, LENGTH, WORDS = 192, 6, 160, 3000


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)])
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def attend(self, x):
        q, k, v = self.qkv(x).view(len(x), LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        if CURE == "fused-attention":
            return functional.scaled_dot_product_attention(q, k, v)
        return (q @ k.transpose(-2, -1) / q.shape[-1] ** 0.5).softmax(-1) @ v

    def forward(self, x):
        x = x + self.out(self.attend(self.norms[0](x)).transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norms[1](x))))


class Residual(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.first = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.second = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.norms = nn.ModuleList([nn.BatchNorm2d(after), nn.BatchNorm2d(after)])
        self.skip = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        y = self.norms[0](self.first(x)).relu()
        return (self.norms[1](self.second(y)) + self.skip(x)).relu()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        if MODEL == "transformer":
            self.stem = nn.Embedding(WORDS, WIDTH)
            self.blocks = nn.ModuleList(Layer() for _ in range(4))
            self.head = nn.Linear(WIDTH, WORDS)
        else:
            widths = [32, 32, 32, 64, 64, 128, 128, 256]
            self.stem = nn.Conv2d(3, widths[0], 3, padding=1)
            self.blocks = nn.ModuleList(map(Residual, widths, widths[1:]))
            self.head = nn.Linear(widths[-1], 10)

    def loss(self, x, labels):
        return functional.cross_entropy(self.head(x), labels, reduction="sum")

    def forward(self, x, labels):
        x = self.stem(x)
        for block in self.blocks:
            is_again = CURE == "activation-checkpoints"
            x = checkpoint(block, x, use_reentrant=False) if is_again else block(x)
        x = x.flatten(0, 1) if MODEL == "transformer" else x.mean((2, 3))
        if CURE != "fused-loss":
            return self.loss(x, labels.flatten())
        chunks = zip(x.chunk(16), labels.flatten().chunk(16), strict=True)
        return sum(checkpoint(self.loss, *chunk, use_reentrant=False) for chunk in chunks)


class ByteAdam(torch.optim.Optimizer):
    """Holds what an 8-bit Adam does, whose libraries need a GPU. It is not meant to converge."""

    def __init__(self, weights):
        super().__init__(weights, {})

    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            for name, new in (("mean", weight.grad), ("square", weight.grad.square())):
                codes, scale = self.state[weight].get(name, (0, 0))
                moment = new.mul(0.1).add_(codes * scale, alpha=0.9)
                scale = moment.abs().max() / 127 + 1e-12
                self.state[weight][name] = (moment.div_(scale).to(torch.int8), scale)
            weight.sub_(weight.grad.sign(), alpha=1e-4)


def make_optimizer(weights):
    if CURE == "8-bit-optimizer":
        return ByteAdam(weights)
    if CURE == "sharded-optimizer":
        from torch.distributed.optim import ZeroRedundancyOptimizer

        return ZeroRedundancyOptimizer(weights, torch.optim.AdamW, foreach=True)
    return torch.optim.AdamW(weights, **{"fused" if CURE == "fused-optimizer" else "foreach": True})


def make_batch(size):
    if MODEL == "transformer":
        return torch.randint(WORDS, (2, size, LENGTH))
    return torch.randn(size, 3, 32, 32), torch.randint(10, (size,))


def train():
    model = Net()
    if distributed.is_initialized():
        views = CURE == "bucket-views"
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=views)
    optimizer = make_optimizer(model.parameters())
    parts = 2 if CURE == "micro-batch" else 1
    for _ in range(3):
        for _ in range(parts):
            with torch.autocast("cpu", torch.bfloat16, enabled=CURE == "16-bit"):
                loss = model(*make_batch(BATCH // parts))
            if CURE == "late-zero-grad":
                optimizer.zero_grad()
            loss.backward()
        optimizer.step()
        if CURE != "late-zero-grad":
            optimizer.zero_grad()


def infer():
    model = Net().eval()
    with torch.set_grad_enabled(CURE == "graph"):
        for _ in range(3):
            model(*make_batch(BATCH)).item()


if "RANK" in os.environ:
    distributed.init_process_group("gloo")
(infer if CURE in {"graph", "no-grad"} else train)()
if distributed.is_initialized():
    gc.collect()
    distributed.destroy_process_group()
print(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
