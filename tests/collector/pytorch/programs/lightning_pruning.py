"""Lightning with pruning and mixed precision. With "leak", it keeps every step's outputs."""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, ModelPruning
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(256, 1024), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 16))
        self.kept = []

    def training_step(self, batch):
        features, labels = (each[0] for each in batch)
        hidden = self.encoder(features)
        if "leak" in sys.argv:
            self.kept.append(hidden.detach().float())
        loss = nn.functional.cross_entropy(self.head(hidden), labels)
        print(loss.item().hex())
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), fused=True)


lightning.seed_everything(0, verbose=False)
data = TensorDataset(torch.randn(12, 128, 256), torch.randint(16, (12, 128)))
model = Classifier()
trainer = lightning.Trainer(
    accelerator="cpu",
    precision="bf16-mixed",
    max_epochs=2,
    logger=False,
    enable_progress_bar=False,
    enable_model_summary=False,
    callbacks=[ModelPruning("l1_unstructured", amount=0.25), ModelCheckpoint("checkpoints")],
)
trainer.fit(model, DataLoader(data))
restored = Classifier.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
print("zeros", int((restored.encoder[0].weight == 0).sum()))
