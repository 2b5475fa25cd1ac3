"""Learns which way the stripes of a noisy picture run. It is slow in three common ways."""

import gc

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Stripes(Dataset):
    def __init__(self, count: int = 1600) -> None:
        random = np.random.default_rng(0)
        self.labels = random.integers(2, size=count)
        self.images = random.normal(128, 40, size=(count, 1, 32, 32))
        self.images[self.labels == 0, :, ::4, :] += 40
        self.images[self.labels == 1, :, :, ::4] += 40

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        image = (self.images[index] - self.images.mean()) / self.images.std()
        return image, self.labels[index]


torch.set_num_threads(1)  # So that the number of your cores does not change the lesson.
torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 12, 5, stride=2),
    nn.ReLU(),
    nn.Conv2d(12, 32, 5),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(32 * 10 * 10, 2),
)
model.double()  # NumPy's arrays are float64.
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for images, labels in DataLoader(Stripes(), batch_size=100, shuffle=True):
    loss = nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    gc.collect()  # Keep memory low.
print(f"final loss {loss.item():.3f}")
