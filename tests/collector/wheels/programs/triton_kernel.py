"""Has Triton compile a kernel for a GPU that need not be there, and tune it on a stand-in clock."""

import stepscope
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def fill(target, size: tl.constexpr):
    tl.store(target + tl.arange(0, size), 1.0)


def measure(_call, quantiles):
    return [1.0] * len(quantiles)


torch.nn.Linear(1, 1)(torch.ones(1))
stepscope.step()
source = ASTSource(fill, {"target": "*fp32", "size": "constexpr"}, {"size": 32})
triton.compile(source, target=GPUTarget("cuda", 80, 32))
stepscope.step()
configs = [triton.Config({"size": 32}), triton.Config({"size": 64})]
tuned = triton.autotune(configs, key=[], do_bench=measure)(fill)
fill.run = lambda *_, **__: None
tuned[(1,)](torch.ones(64))
stepscope.step()
