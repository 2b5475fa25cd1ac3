"""The models of the vae and gpt samples, in PyTorch. Each forward returns the loss."""

import torch
import torch.nn.functional as F
from torch import nn


def halve(channels, wider):
    return nn.Conv2d(channels, wider, kernel_size=3, padding=1), nn.ReLU(), nn.MaxPool2d(2)


def double(channels, narrower, kernel_size=4):
    return nn.ConvTranspose2d(channels, narrower, kernel_size, stride=2, padding=1), nn.ReLU()


def dense(inputs, outputs):
    return nn.Linear(inputs, outputs), nn.ReLU()


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(
            *halve(3, 16),
            *halve(16, 32),
            *halve(32, 64),
            *halve(64, 128),
            *halve(128, 256),
            nn.Flatten(),
            *dense(4096, 256),
        )
        self.mean, self.spread = nn.Linear(256, 3), nn.Linear(256, 1)
        self.decoder = nn.Sequential(
            *dense(3, 256),
            *dense(256, 4096),
            nn.Unflatten(1, (256, 4, 4)),
            *double(256, 128),
            *double(128, 128),
            *double(128, 64),
            *double(64, 32),
            *double(32, 16, kernel_size=3),
            nn.ConvTranspose2d(16, 3, kernel_size=2),
        )

    @staticmethod
    def random_inputs(batch):
        return {"images": torch.rand(batch, 3, 128, 128), "noise": torch.randn(batch, 3)}

    def forward(self, images, noise):
        code = self.encoder(images)
        centre, log_variance = self.mean(code), self.spread(code)
        redrawn = self.decoder(centre + noise * torch.exp(0.5 * log_variance))
        divergence = 0.5 * torch.mean(centre**2 + torch.exp(log_variance) - 1 - log_variance)
        return F.mse_loss(redrawn, images) + divergence / 1000


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        widen, narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)

    def forward(self, stream):
        packed = self.qkv(self.norm(stream)).unflatten(2, (3, self.heads, -1))
        attended = F.scaled_dot_product_attention(*packed.permute(2, 0, 3, 1, 4), is_causal=True)
        stream = stream + self.project(attended.transpose(1, 2).flatten(2))
        return stream + self.mlp(stream)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.token = nn.Embedding(256, 64)
        self.position = nn.Parameter(torch.zeros(32, 64))
        blocks = [Block(width=64, heads=4) for _ in range(4)]
        self.body = nn.Sequential(*blocks, nn.LayerNorm(64), nn.Linear(64, 256))

    @staticmethod
    def random_inputs(batch):
        return {name: torch.randint(256, (batch, 32)) for name in ["text", "following"]}

    def forward(self, text, following):
        logits = self.body(self.token(text) + self.position)
        return F.cross_entropy(logits.view(-1, 256), following.view(-1))


MODELS = {"vae": Autoencoder, "gpt": Transformer}


def trainer(model):
    """Return a function that trains the model for one step, as the samples do."""
    adam = torch.optim.Adam(model.parameters(), lr=1e-3, foreach=True)

    def step(inputs):
        adam.zero_grad()
        loss = model(**inputs)
        loss.backward()
        adam.step()
        return loss.item()

    return step
