"""cured_job.py JOB [--cured] trains a small transformer or ResNet that has one fault.

It prints the mean milliseconds of a step.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

STEPS = 20
WARMUP = 2
VOCABULARY, WIDTH, HEADS, LONGEST = 1000, 192, 4, 128

Step = Callable[[], None]


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.project_in, self.project_out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.project_in(self.norms[0](x)).unflatten(2, (3, HEADS, -1))
        mixed = F.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4), is_causal=True)
        x = x + self.project_out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norms[1](x))


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.shrink = nn.Conv2d(before, after, 1, 2, bias=False)
        self.body = nn.Sequential(
            *(nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()),
            *(nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.relu(self.shrink(x) + self.body(x))


def transformer() -> nn.Module:
    blocks = (Block() for _ in range(3))
    return nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY))


def resnet() -> nn.Module:
    stages = (Residual(width, 2 * width) for width in (32, 64, 128, 256))
    head = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10))
    return nn.Sequential(nn.Conv2d(3, 32, 3, 1, 1), *stages, *head)


def model_and_batch(name: str, rows: int) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    if name == "resnet":
        return resnet(), torch.randn(rows, 3, 32, 32), torch.randint(10, (rows,))
    return transformer(), *torch.randint(VOCABULARY, (2, rows, 32))


def update(optimizer: torch.optim.Optimizer, scores: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer.zero_grad()
    F.cross_entropy(scores.flatten(0, -2), labels.flatten()).backward()
    optimizer.step()


def per_tensor_optimizer(is_cured: bool, name: str, algorithm: str, form: str = "") -> Step:
    model, x, labels = model_and_batch(name, 2)
    options: dict[str, Any] = {"fused": True} if is_cured else {"foreach": form == "foreach"}
    if algorithm == "SGD":
        options |= {"momentum": 0.9, "weight_decay": 1e-4}
    optimizer = getattr(torch.optim, algorithm)(model.parameters(), 1e-4, **options)
    return lambda: update(optimizer, model(x), labels)


def unused_graph(is_cured: bool, name: str) -> Step:
    model, x, labels = model_and_batch(name, 16)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def score() -> float:
        with torch.set_grad_enabled(not is_cured):
            return float(torch.stack([model(x).mean() for _ in range(8)]).detach().sum())

    def step() -> None:
        score()
        update(optimizer, model(x), labels)

    return step


def padding(is_cured: bool, _: str) -> Step:
    def collate(lengths: list[int]) -> dict[str, torch.Tensor]:
        mask = torch.arange(max(lengths) if is_cured else LONGEST) < torch.tensor(lengths)[:, None]
        tokens = torch.randint(1, VOCABULARY, mask.shape) * mask
        return {"input_ids": tokens, "labels": tokens.masked_fill(~mask, -100)}

    def batches() -> Iterator[dict[str, torch.Tensor]]:
        lengths: Any = torch.randint(16, 41, (1000,)).tolist()
        yield from DataLoader(lengths, 8, collate_fn=collate)

    model, source = transformer(), batches()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step() -> None:
        batch = next(source)
        update(optimizer, model(batch["input_ids"]), batch["labels"])

    return step


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rule, *settings = sys.argv[1].split("/")
    make = globals()[rule.replace("-", "_")]
    step = make("--cured" in sys.argv, *settings)
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    print(statistics.fmean(times[WARMUP:]) * 1e3)


if __name__ == "__main__":
    main()
