"""Our Transformer, our LSTM and `reader`'s network, in plain PyTorch: the peers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from scratchnet.config.networks import ModelConfig
from scratchnet.nn.transformer import sinusoids


class Transformer(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(
            config.width, config.heads, config.feed_forward, config.dropout, batch_first=True
        )
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        self.positions = torch.tensor(sinusoids(128, config.width), dtype=torch.float32)
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = nn.TransformerEncoder(layer, config.layers, enable_nested_tensor=False)
        self.head = nn.Linear(config.width, 4)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        real = tokens != 0
        x = self.dropout(self.embedding(tokens) + self.positions[: tokens.shape[1]])
        x = self.encoder(x, src_key_padding_mask=~real)
        return self.head((x * real[..., None]).sum(1) / real.sum(1, keepdim=True))


class LSTM(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.lstm = nn.LSTM(config.width, config.width, config.layers, batch_first=True)
        self.head = nn.Linear(config.width, 4)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.dropout(self.embedding(tokens)))
        return self.head(states[torch.arange(len(tokens)), (tokens != 0).sum(1) - 1])


class ModernBlock(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, width = config.heads, config.width
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.stem_bias = nn.Parameter(torch.ones(config.heads, 1, 1))
        self.expand = nn.Linear(width, 2 * config.feed_forward)
        self.contract = nn.Linear(config.feed_forward, width)

    def forward(
        self, x: torch.Tensor, padding: torch.Tensor, same_stem: torch.Tensor
    ) -> torch.Tensor:
        projected = self.project(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        bias = padding + same_stem * self.stem_bias
        mixed = nn.functional.scaled_dot_product_attention(
            rotated(query), rotated(key), value, bias
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, hidden = self.expand(self.feed_norm(x)).chunk(2, -1)
        return x + self.contract(nn.functional.silu(gate) * hidden)


def rotated(x: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    half = first.shape[-1]
    angles = torch.arange(x.shape[-2])[:, None] / 1000 ** (torch.arange(half) / half)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


class Modern(nn.Module):
    """It is spared the segments' and the marks' vectors, and pooling the two sides apart."""

    def __init__(self, config: ModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, config.width)
        self.blocks = nn.ModuleList(ModernBlock(config) for _ in range(config.layers))
        self.norm, self.head = nn.LayerNorm(config.width), nn.Linear(config.width, 4)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x, padding = self.embedding(tokens), (tokens == 0) * -1e9
        same_stem = tokens[:, None, :, None] == tokens[:, None, None, :]
        for block in self.blocks:
            x = block(x, padding[:, None, None, :], same_stem)
        return self.head((self.norm(x) + padding[..., None]).amax(1))


def stepper(config: ModelConfig, vocabulary_size: int) -> Callable[[np.ndarray, np.ndarray], float]:
    """One step of Adam for `reader`'s network, on a batch of tokens and labels."""
    model = Modern(config, vocabulary_size)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

    def step(tokens: np.ndarray, labels: np.ndarray) -> float:
        logits = model(torch.tensor(tokens).long())
        loss = nn.functional.cross_entropy(logits, torch.tensor(labels).long())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
