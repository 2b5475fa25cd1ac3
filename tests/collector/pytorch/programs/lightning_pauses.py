"""A Lightning job that validates far too often, and saves each time."""

import time

import lightning
import torch
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch, _index):
        return self.layer(batch).sum()

    def validation_step(self, batch, _index):
        time.sleep(0.1)
        self.layer(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


rows = [torch.ones(4)] * 12
trainer = lightning.Trainer(
    max_epochs=1, val_check_interval=2, logger=False, enable_progress_bar=False
)
trainer.fit(Model(), DataLoader(rows), DataLoader(rows[:4]))
