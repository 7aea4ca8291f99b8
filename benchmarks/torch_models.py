"""System B's two networks in plain PyTorch, as the peer of `training_speed.py`."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from scratchnet.config.parts import ModelConfig
from scratchnet.models.layers import sinusoids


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
        self.lstm = nn.LSTM(
            config.width, config.width, config.layers, batch_first=True, dropout=config.dropout
        )
        self.head = nn.Linear(config.width, 4)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.dropout(self.embedding(tokens)))
        return self.head(states[torch.arange(len(tokens)), (tokens != 0).sum(1) - 1])


def stepper(
    config: ModelConfig, vocabulary_size: int, *, length: int = 0, bfloat16: bool = False
) -> Callable[[dict[str, np.ndarray]], float]:
    """One Adam step on a batch, which is first padded to `length`."""
    model = (LSTM if config.kind == "lstm" else Transformer)(config, vocabulary_size)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

    def step(batch: dict[str, np.ndarray]) -> float:
        tokens, labels = (
            torch.tensor(batch[k][batch["weights"] > 0]).long() for k in ("tokens", "labels")
        )
        tokens = nn.functional.pad(tokens, (0, max(length - tokens.shape[1], 0)))
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = nn.functional.cross_entropy(model(tokens), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
