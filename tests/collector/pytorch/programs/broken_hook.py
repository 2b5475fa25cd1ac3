"""Takes away what a hook needs, as another version of PyTorch might."""

import torch
from torch.utils.data import DataLoader, dataloader

del dataloader._MultiProcessingDataLoaderIter
model = torch.nn.Linear(4, 1)
sgd = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in DataLoader(torch.ones(5, 4)):
    model(batch).sum().backward()
    sgd.step()
print("done")
