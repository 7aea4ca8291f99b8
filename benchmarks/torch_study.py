"""A study of `plain`'s Transformer and LSTM, as one would write it in PyTorch: the peer's side.

Usage: python -m benchmarks.torch_study DATA_DIR SEEDS

It has our inputs, sizes, batches and epochs. It is spared the segments' vectors, the held-out
scores, the baselines and the report.
"""

import sys

import numpy as np
import torch

from benchmarks.torch_models import LSTM, Transformer
from scratchnet import load_config, load_dataset
from scratchnet.nn.epochs import usual_epochs
from scratchnet.nn.vocabulary import Vocabulary


def trimmed(tokens: torch.Tensor) -> torch.Tensor:
    return tokens[:, : int((tokens != 0).sum(1).max())]


if __name__ == "__main__":
    data, config, splits = load_dataset(sys.argv[1]), load_config("plain"), {}
    for name in ("train", "dev"):
        splits[name] = [(c.text, p.text, c.label) for c in data.split(name) for p in c.passages]
    vocabulary = Vocabulary.fit([text for row in splits["train"] for text in row[:2]])
    tokens, labels = {}, {}
    for name, rows in splits.items():
        claims, passages, verdicts = zip(*rows, strict=True)
        tokens[name] = torch.tensor(vocabulary.encode(claims, passages)["tokens"]).long()
        labels[name] = torch.tensor(np.array(verdicts) == "SUPPORTS").long()

    size, count = config.training.batch_size, len(splits["train"])
    for network in (Transformer, LSTM):
        for seed in range(int(sys.argv[2])):
            torch.manual_seed(seed)
            model = network(config.model, len(vocabulary))
            optimizer = torch.optim.AdamW(model.parameters(), config.training.learning_rate)
            for _ in range(usual_epochs(-(-count // size))):
                for batch in torch.randperm(count).split(size):
                    logits = model(trimmed(tokens["train"][batch]))
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(logits, labels["train"][batch]).backward()
                    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                    optimizer.step()
            with torch.inference_mode():
                logits = torch.cat([model.eval()(trimmed(b)) for b in tokens["dev"].split(128)])
            print(
                network.__name__, seed, f"{(logits.argmax(1) == labels['dev']).float().mean():.3f}"
            )
