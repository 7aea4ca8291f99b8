"""System A's pretrained models, and one resumable loop that fine-tunes them."""

import math
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from jaxtyping import Float

from scratchnet.evaluation.costs import peak_memory
from scratchnet.files.writing import atomic
from scratchnet.progress import log

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LENGTH, BATCH, SAVE_SECONDS = 128, 16, 300
Pair = tuple[str, str]


class Pretrained:
    """A model from the Hugging Face hub or a folder. With `outputs`, it has a head."""

    def __init__(self, name: str, outputs: int | None = None, **options: Any) -> None:
        torch.manual_seed(0)  # a new head starts from random weights
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = (
            transformers.AutoModelForSequenceClassification.from_pretrained(
                name, num_labels=outputs, ignore_mismatched_sizes=True, **options
            )
            if outputs
            else transformers.AutoModel.from_pretrained(name)
        ).to(DEVICE)

    @property
    def size(self) -> dict[str, int]:
        weights = list(self.model.parameters())
        return {
            "parameters": sum(w.numel() for w in weights),
            "disk_bytes": sum(w.numel() * w.element_size() for w in weights),
        }

    def encode(self, inputs: Sequence[str] | Sequence[Pair]) -> Any:
        return self.tokenizer(
            list(inputs), padding=True, truncation=True, max_length=LENGTH, return_tensors="pt"
        ).to(DEVICE)

    def logits(self, pairs: Sequence[Pair]) -> Float[np.ndarray, "pairs outputs"]:
        return self._infer(pairs, lambda batch: self.model(**batch).logits)

    def vectors(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """SBERT's: the mean of the token states, scaled to length 1."""

        def pooled(batch: Any) -> torch.Tensor:
            states = self.model(**batch).last_hidden_state * batch["attention_mask"][..., None]
            return torch.nn.functional.normalize(states.sum(dim=1))

        return self._infer(texts, pooled)

    @torch.inference_mode()
    def _infer(self, inputs: Sequence[Any], run: Callable[[Any], torch.Tensor]) -> np.ndarray:
        self.model.eval()
        order = np.argsort([len("".join(item)) for item in inputs], kind="stable")
        parts = np.split(order, range(2 * BATCH, len(order), 2 * BATCH))
        outputs = [run(self.encode([inputs[i] for i in part])).cpu().numpy() for part in parts]
        return np.concatenate(outputs)[np.argsort(order)]


def batches(pairs: Sequence[Pair], epoch: int) -> list[list[int]]:
    """Shuffled, with similar lengths together: padding would double the time on a CPU."""
    draw = random.Random(epoch)
    order = draw.sample(range(len(pairs)), len(pairs))
    found = []
    for start in range(0, len(order), 20 * BATCH):
        pool = sorted(order[start : start + 20 * BATCH], key=lambda i: len("".join(pairs[i])))
        found += [pool[i : i + BATCH] for i in range(0, len(pool), BATCH)]
    return draw.sample(found, len(found))


def fine_tune(
    net: Pretrained,
    pairs: Sequence[Pair],
    loss: Callable[[torch.Tensor, list[int]], torch.Tensor],
    validate: Callable[[], float],
    *,
    epochs: int,
    rate: float,
    bfloat16: bool,
    checkpoint: Path,
) -> dict[str, Any]:
    """Leave `net` at the epoch that `validate` likes best. Returns the scores and the cost.

    Epoch 0 may win too: a pretrained ranker can lose by fine-tuning on so few claims.
    """
    optimizer = torch.optim.AdamW(net.model.parameters(), rate, weight_decay=0.01, fused=True)
    state: dict[str, Any] = {"step": 0, "seconds": 0.0, "held_out": [], "peak": 0}

    def end_epoch() -> None:
        state["held_out"].append(score := validate())
        log.info("Epoch %d: held out %.3f", len(state["held_out"]) - 1, score)
        if score > max(state["held_out"][:-1], default=-1):
            state["best"] = {k: v.cpu().clone() for k, v in net.model.state_dict().items()}

    if checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        net.model.load_state_dict(state.pop("model"))
        optimizer.load_state_dict(state.pop("optimizer"))
    plan = [batch for epoch in range(epochs) for batch in batches(pairs, epoch)]
    per_epoch, saved = len(plan) // epochs, time.perf_counter()
    while (step := state["step"]) < len(plan):
        start, done = time.perf_counter(), (step + 0.5) / len(plan)
        if step == 0:
            end_epoch()
        torch.manual_seed(step)  # so that dropout needs no state from before a stop
        optimizer.param_groups[0]["lr"] = rate * min(done / 0.1, (1 - done) / 0.9)
        net.model.train()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
            logits = net.model(**net.encode([pairs[i] for i in plan[step]])).logits
        value = loss(logits.float(), plan[step])
        if not math.isfinite(value.item()):
            raise SystemExit(f"The loss is {value.item()} at step {step}. Lower the rate.")
        value.backward()
        torch.nn.utils.clip_grad_norm_(net.model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        state["step"] += 1
        if epoch_ended := state["step"] % per_epoch == 0:
            end_epoch()
        state["seconds"] += time.perf_counter() - start
        state["peak"] = max(state["peak"], peak_memory())
        if epoch_ended or time.perf_counter() - saved > SAVE_SECONDS:
            log.info("Step %d of %d", state["step"], len(plan))
            live = {"model": net.model.state_dict(), "optimizer": optimizer.state_dict()}
            with atomic(checkpoint) as draft:
                torch.save(state | live, draft)
            saved = time.perf_counter()
    net.model.load_state_dict(state["best"])
    return {key: state[key] for key in ("held_out", "seconds", "peak")}
