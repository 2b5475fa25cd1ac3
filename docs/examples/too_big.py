"""Trains a small transformer on a batch that is too large for 1.5 GB of memory."""

import torch
from torch import nn

BATCH_SIZE = 96

layer = nn.TransformerEncoderLayer(128, nhead=4, dim_feedforward=1024, dropout=0, batch_first=True)
model = nn.Sequential(nn.Embedding(256, 128), nn.TransformerEncoder(layer, 8), nn.Linear(128, 256))
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(3):
    tokens = torch.randint(256, (BATCH_SIZE, 257))
    logits = model(tokens[:, :-1])
    loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
