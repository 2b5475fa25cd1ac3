"""Trains on rows of 64 positions that hold 4, 8, 12 and 16 tokens, in each form of batch.

Its teacher runs with gradients on. With the argument `cured` it does not, and there is no loader.
"""

import collections
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

IS_CURED = "cured" in sys.argv
MASK = torch.arange(64) < torch.tensor([4, 8, 12, 16])[:, None]
TOKENS = torch.where(MASK, torch.arange(256).view(4, 64) * 7 % 90 + 1, 99)
BATCHES = [
    collections.UserDict(token_type_ids=torch.zeros_like(TOKENS), attention_mask=MASK.long()),
    {"labels": TOKENS.masked_fill(~MASK, -100)},
    (torch.ones(4), TOKENS.int()),
    {"input_ids": TOKENS.flip(1), "attention_mask": ~MASK.flip(1)},
]


def network():
    return nn.Sequential(nn.Embedding(100, 256), *(nn.Linear(256, 256) for _ in range(6)))


student, teacher = network(), network()
optimizer = torch.optim.SGD(student.parameters(), 1e-3, fused=True)
batches = BATCHES * 2
for _ in batches if IS_CURED else DataLoader(batches, batch_size=None, collate_fn=lambda x: x):
    with torch.set_grad_enabled(not IS_CURED):
        wanted = teacher(TOKENS)
    optimizer.zero_grad()
    (student(TOKENS) - wanted.detach()).square().mean().backward()
    optimizer.step()
