"""A pretrained encoder in PyTorch, and one resumable loop that fine-tunes it."""

import math
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from jaxtyping import Float, Int
from task import PEER_BATCH, Recipe

from scratchnet import ScratchnetError
from scratchnet.data.files.writing import atomic
from scratchnet.progress import log

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
SAVE_SECONDS = 300
Texts = tuple[str, str]  # a claim and its evidence


def clock() -> float:
    """Seconds of the GPU, or of all the cores together."""
    return time.perf_counter() if HAS_GPU else time.process_time()


class Pretrained:
    """A model from the Hugging Face hub or a folder. With `outputs`, it has a head."""

    def __init__(self, name: str, outputs: int = 0, *, seed: int = 0) -> None:
        transformers.logging.set_verbosity_error()  # it would warn that the head is new
        torch.manual_seed(seed)  # a new head starts from random weights
        kind, options = transformers.AutoModel, {}
        if outputs:
            kind = transformers.AutoModelForSequenceClassification
            options = {"num_labels": outputs, "ignore_mismatched_sizes": True}
        # None is the fastest kind that the model has. On a CPU, eager saves a quarter of a step.
        options["attn_implementation"] = None if HAS_GPU else "eager"
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            # Weights that are stored in half precision would round AdamW's small updates away.
            self.model = kind.from_pretrained(name, dtype=torch.float32, **options)
        except (ImportError, OSError, ValueError) as error:
            raise ScratchnetError(f"The model {name} can't be loaded: {error}") from None
        self.model.to(DEVICE)
        self.seed, self.parameters = seed, sum(w.numel() for w in self.model.parameters())
        # RoBERTa and MPNet reserve two of their positions.
        positions = getattr(self.model.config, "max_position_embeddings", 512) - 2
        self.max_length = min(self.tokenizer.model_max_length, positions)
        self.inputs_cut = 0  # of those that it has scored, for lack of positions
        # The first DeBERTa masks its attention with a number that overflows bfloat16.
        self.in_bfloat16 = _has_bfloat16() and self.model.config.model_type != "deberta"

    def logits(self, pairs: Sequence[Texts]) -> Float[np.ndarray, "pairs outputs"]:
        return self._infer(pairs, lambda batch: self.model(**batch).logits)

    def vectors(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """SBERT's: the mean of the token states, scaled to length 1."""

        def pooled(batch: Any) -> torch.Tensor:
            states = self.model(**batch).last_hidden_state * batch["attention_mask"][..., None]
            return torch.nn.functional.normalize(states.sum(dim=1))

        return self._infer(texts, pooled)

    def fine_tune(
        self,
        pairs: Sequence[Texts],
        targets: Int[np.ndarray, " pairs"],
        weights: Float[np.ndarray, " pairs"],
        recipe: Recipe,
        checkpoint: Path,
    ) -> float:
        """AdamW, with a tenth of the steps to warm up and a linear decay (Devlin et al., 2019).
        Returns its seconds, with those before any stop."""
        optimizer = torch.optim.AdamW(self._decay_groups(), fused=True)
        first, earlier_seconds = 0, 0.0
        if checkpoint.exists():
            state = torch.load(checkpoint, "cpu", weights_only=True)
            self.model.load_state_dict(state["model"])
            optimizer.load_state_dict(state["optimizer"])
            first, earlier_seconds = state["step"], state["seconds"]
        start, saved_at = clock() - earlier_seconds, time.monotonic()
        plan = [rows for epoch in range(recipe.epochs) for rows in self._batches(pairs, epoch)]
        weights = weights / weights.mean()
        self.model.train()
        for step, rows in list(enumerate(plan))[first:]:
            if time.monotonic() - saved_at > SAVE_SECONDS:
                log.info("Step %d of %d", step, len(plan))
                state = {"model": self.model.state_dict(), "optimizer": optimizer.state_dict()}
                with atomic(checkpoint) as draft:
                    torch.save(state | {"step": step, "seconds": clock() - start}, draft)
                saved_at = time.monotonic()
            torch.manual_seed(self.seed * len(plan) + step)  # dropout then needs no stored state
            done = (step + 0.5) / len(plan)
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate * min(done / 0.1, (1 - done) / 0.9)
            loss = self._loss([pairs[row] for row in rows], targets[rows], weights[rows])
            if not math.isfinite(loss.item()):
                raise ScratchnetError(f"The loss is not finite at step {step}. Lower --rate.")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return clock() - start

    def _decay_groups(self) -> list[dict[str, Any]]:
        """As in BERT's own recipe, biases and norms have no weight decay."""
        decayed, others = [], []
        for name, weight in self.model.named_parameters():
            (decayed if weight.ndim > 1 and "bias" not in name else others).append(weight)
        return [{"params": decayed, "weight_decay": 0.01}, {"params": others, "weight_decay": 0.0}]

    def _loss(
        self,
        pairs: Sequence[Texts],
        targets: Int[np.ndarray, " pairs"],
        weights: Float[np.ndarray, " pairs"],
    ) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.in_bfloat16):
            logits = self.model(**self._encode(pairs)).logits.float()
        if logits.shape[1] == 1:  # a ranker's one score stands against 0
            logits = torch.nn.functional.pad(logits, (1, 0))
        wanted = torch.tensor(targets, dtype=torch.long, device=DEVICE)
        losses = torch.nn.functional.cross_entropy(logits, wanted, reduction="none")
        return (losses * torch.tensor(weights, device=DEVICE)).mean()

    def _batches(self, pairs: Sequence[Texts], epoch: int) -> list[list[int]]:
        """Shuffled, with similar lengths together: padding would double the time on a CPU."""
        draw = random.Random(f"{self.seed} {epoch}")
        order, found = draw.sample(range(len(pairs)), len(pairs)), []
        for pool in _pieces(order, 20 * PEER_BATCH):
            found += _pieces(sorted(pool, key=lambda row: _size(pairs[row])), PEER_BATCH)
        return draw.sample(found, len(found))

    def _encode(self, inputs: Sequence[str] | Sequence[Texts]) -> Any:
        limit = {"truncation": True, "max_length": self.max_length}
        return self.tokenizer(list(inputs), padding=True, return_tensors="pt", **limit).to(DEVICE)

    @torch.inference_mode()
    def _infer(self, inputs: Sequence[Any], run: Callable[[Any], torch.Tensor]) -> np.ndarray:
        self.model.eval()
        order = sorted(range(len(inputs)), key=lambda row: _size(inputs[row]))
        outputs = []
        for rows in _pieces(order, PEER_BATCH):
            batch = self._encode([inputs[row] for row in rows])
            self.inputs_cut += sum(bool(one.overflowing) for one in batch.encodings)
            outputs.append(run(batch).cpu().numpy())
        return np.concatenate(outputs)[np.argsort(order)]


def _has_bfloat16() -> bool:
    """Whether the hardware itself multiplies in bfloat16, which halves the time of training.
    A T4 only emulates it, and gains nothing."""
    if HAS_GPU:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _pieces(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _size(texts: str | Texts) -> int:
    return len(" ".join(texts).split()) if isinstance(texts, tuple) else len(texts.split())
