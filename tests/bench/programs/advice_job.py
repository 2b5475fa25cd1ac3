"""A small transformer and a small ResNet, with each fault of advice_bench.py and its cure."""

# mypy: allow-subclassing-any
from __future__ import annotations

import argparse
import math
import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY = 512


def written_gelu(x: torch.Tensor) -> torch.Tensor:
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3))))


class WrittenNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


class Attention(nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options
        self.inputs = nn.Linear(options.width, 3 * options.width)
        self.output = nn.Linear(options.width, options.width)
        future = torch.ones(options.length, options.length, dtype=torch.bool).triu(1)
        self.register_buffer("future", future)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, width = x.shape
        heads = self.inputs(x).view(batch, length, 3, self.options.heads, -1)
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        if self.options.attention == "fused":
            mixed = F.scaled_dot_product_attention(
                query, key, value, dropout_p=self.options.dropout, is_causal=self.options.causal
            )
        else:
            scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
            if self.options.causal:
                scores = scores.masked_fill(self.future, -math.inf)
            mixed = scores.softmax(-1) @ value
        return self.output(mixed.transpose(1, 2).reshape(batch, length, width))


class Layer(nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        width = options.width
        norm = WrittenNorm if options.written_out else nn.LayerNorm
        self.activate = written_gelu if options.written_out else F.gelu
        self.first_norm, self.second_norm = norm(width), norm(width)
        self.attention = Attention(options)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attention(self.first_norm(x))
        return x + self.down(self.activate(self.up(self.second_norm(x))))


class KeepBest(nn.Module):
    def __init__(self, means: str | None) -> None:
        super().__init__()
        self.means = means

    def forward(self, logits: torch.Tensor) -> torch.Tensor:
        if self.means is None:
            return logits
        values = logits.detach()
        best = values.sort(descending=True) if self.means == "sort" else values.topk(8)
        return logits - (values < best.values[:, 7:8]).float()


class Residual(nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        width = options.width
        self.activate = written_gelu if options.written_out else F.relu
        self.arrange = torch.Tensor.contiguous if options.contiguous else nn.Identity()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in "12")
        self.first_norm, self.second_norm = nn.BatchNorm2d(width), nn.BatchNorm2d(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inner = self.activate(self.first_norm(self.arrange(self.first(x))))
        return self.activate(x + self.second_norm(self.arrange(self.second(inner))))


def transformer(options: argparse.Namespace) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, options.width),
        Layer(options),
        Layer(options),
        nn.Linear(options.width, VOCABULARY),
        nn.Flatten(0, 1),
        KeepBest(options.keep_best),
    )
    tokens = torch.randint(VOCABULARY, (options.batch, options.length))
    return model, tokens, tokens.roll(-1).flatten()


def resnet(options: argparse.Namespace) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    model = nn.Sequential(
        nn.Conv2d(3, options.width, 3, padding=1),
        Residual(options),
        Residual(options),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(options.width, 10),
    )
    images = torch.randn(options.batch, 3, options.length, options.length)
    if options.float64:
        images = images.double()
    if options.channels_last:
        model = model.to(memory_format=torch.channels_last)
        images = images.contiguous(memory_format=torch.channels_last)
    return model, images, torch.randint(10, (options.batch,))


def training_step(options: argparse.Namespace) -> Callable[[], None]:
    torch.manual_seed(0)
    model, inputs, targets = (resnet if options.model == "resnet" else transformer)(options)
    if options.float64:
        model = model.double()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    if options.compile:
        model = torch.compile(model)

    def step() -> None:
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=options.autocast):
            loss = F.cross_entropy(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def parse(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["transformer", "resnet"])
    parser.add_argument("--attention", choices=["fused", "written"], default="fused")
    parser.add_argument("--dropout", type=float, default=0, help="of fused attention")
    sizes = {"steps": 14, "batch": 8, "length": 128, "width": 128, "heads": 4}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--cure", help="the arguments of a second model, to time beside this one")
    parser.add_argument("--keep-best", choices=["sort", "topk"], help="how logits are thinned out")
    switches = ("causal", "written-out", "float64", "channels-last", "contiguous")
    for switch in (*switches, "autocast", "compile"):
        parser.add_argument(f"--{switch}", action="store_true")
    return parser.parse_args(words)


def main() -> None:
    """Print the mean step in ms. A cure takes turns with its fault, so noise hits both alike."""
    options = parse()
    torch.set_num_threads(1)
    steps = [training_step(options)]
    if options.cure:
        steps.append(training_step(parse(options.cure.split())))
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(options.steps):
        for step, its_times in zip(steps, times, strict=True):
            start = time.perf_counter()
            step()
            its_times.append(time.perf_counter() - start)
    print(*(statistics.fmean(each[3:]) * 1e3 for each in times))


if __name__ == "__main__":
    main()
