"""The one module that knows what earlier releases stored. It upgrades a result as that is opened.

    format version of a   run   index   study   worthiness run
    release 0.1.0          1      1       1
    release 0.2.0          2      2       1       1
    release 0.3.0          3      2       1       1
    release 0.4.0          4      3       2       2

Keys are renamed, missing ones are filled in, and a version of the rules becomes plain data.
"""

import functools
import json
import math
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from scratchnet.config.data import DataConfig
from scratchnet.config.own import OwnParts
from scratchnet.config.presets import Config
from scratchnet.config.section import Section, flatten
from scratchnet.data.corpus import Corpus
from scratchnet.data.dataset import SYNTHETIC
from scratchnet.data.records import Claim
from scratchnet.data.seen import COARSE, Seen, coarse_key
from scratchnet.data.splits import hold_out, partition
from scratchnet.learned import Learned
from scratchnet.messages import warn
from scratchnet.retrieval.index import Index
from scratchnet.store.earlier.rules import Rules
from scratchnet.store.folder import CORPUS, Stored
from scratchnet.store.manifest import Manifest
from scratchnet.text.stems import Tokenizer
from scratchnet.text.store import TokenStore
from scratchnet.verdict.builder import Builder

S = TypeVar("S", bound=Section)
_TOKENS_A_STEP = 2048  # of the former key `self_supervised_steps`
_TEXT_2 = {"signs": False, "korean_pairs": False}
_TEXT_1 = _TEXT_2 | {"bracket_marks": False, "native_letters": False, "unspaced_pairs": False}
_TOKENIZERS = {1: _TEXT_1, 2: _TEXT_2}  # by the former key `text.version`
_RULES = {  # by the former key `verdict.version`
    1: Rules(
        referee_words="linked",
        referee_length=56,
        learns_unrelated=False,
        least_met=0,
        least_sureness=0,
        adds_own_share=True,
    ),
    2: Rules(),
}
_RENAMED_WEIGHTS = {
    r"^reader\.": "referee.",
    r"^following\.": "override.",
    "twin_bias$": "stem_bias",
}
_FORMAT_1_FEATURES = """
bm25 bm25_of_best bm25_of_possible bm25_rank shared_keywords coverage soft_coverage
near_coverage shared_bigrams keyword_cosine vector_cosine length keyword_share claim_length
keywords_like_best_10 vector_like_best_10 keywords_like_best_50 vector_like_best_50 times_gold
prior on_topic learned_coverage centred_cosine projected_cosine gold_for_similar_keywords
gold_for_nearest_keywords gold_for_similar_vector gold_for_nearest_vector
"""


# Configs


def stored_config(defaults: S, keys: Mapping[str, Any]) -> S:
    """A stored config. A key that it lacks means what it did then, whatever today's presets say."""
    table = tomllib.loads(Path(__file__).with_name("missing_keys.toml").read_text("utf-8"))
    known = defaults.flat()
    missing = {key: value for key, value in flatten(table).items() if key in known}
    return defaults.override(missing | renamed_keys(keys))


def renamed_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Stored keys under today's names. The versions go into the manifest instead."""
    renamed = {re.sub(r"^reader\.", "referee.", key): value for key, value in flatten(keys).items()}
    for section in ("training", "ranker"):
        if steps := renamed.pop(f"{section}.self_supervised_steps", 0):
            key = f"{section}.masked_tokens"
            renamed[key] = renamed.get(key, 0) + _TOKENS_A_STEP * steps
    return {k: v for k, v in renamed.items() if k not in ("text.version", "verdict.version")}


def is_copy_of_stored(keys: Mapping[str, Any]) -> bool:
    """Whether these are from the config.toml of a run before 0.4.0, which listed every key."""
    return {"training.self_supervised_steps", "ranker.self_supervised_steps"} <= keys.keys()


def _tokenizer(keys: Mapping[str, Any]) -> Tokenizer:
    text = stored_config(Config(), keys).text
    return replace(text.tokenizer, **_TOKENIZERS[keys.get("text.version", 1)])  # type: ignore[arg-type]


# Runs


def upgraded_run(stored: Stored, folder: Path) -> Stored:
    keys, documents, arrays, manifest = stored
    if (version := manifest["format_version"]) > 3:
        return stored
    learned = {
        part: _with_limits(Learned(arrays[part], documents["vocabulary"][part])) for part in arrays
    }
    if version == 1:
        learned = _from_format_1(learned, stored_config(Config(), keys), manifest["labels"])
    tokenizer = _tokenizer(keys)
    learned["ranker"] = _without_claims(learned["ranker"], tokenizer)
    learned["verdict"] = Learned(
        _renamed_weights(learned["verdict"].weights),
        _renamed_weights(learned["verdict"].vocabulary),
    )
    if not (manifest.get("learns_labels", True) or learned["verdict"].part("referee").weights):
        own_network = learned["verdict"].without("override")  # it was the referee
        learned["verdict"] = own_network.under("referee") | learned["verdict"].part(
            "override"
        ).under("override")
    documents = documents | {
        "vocabulary": {part: one.vocabulary for part, one in learned.items()},
        "seen": _coarse(documents["seen"]),
        "dev": None,
    }
    encoder = manifest["encoder"]
    manifest = {"own_parts": {"encoder": encoder} if encoder else {}} | manifest
    manifest |= {
        "tokenizer": asdict(tokenizer),
        "rules": asdict(_RULES[keys.get("verdict.version", 1)]),
    }
    # Before 0.3.0, a corpus without a file may have been a single table's, with its dev rows.
    if not (data := manifest["data"])["corpus"] and data["source"] != SYNTHETIC:
        manifest["data"] = {"dev_rows_in_corpus": None} | data
    arrays = {part: one.weights for part, one in learned.items()}
    return _without_nan(Stored(keys, documents, arrays, manifest), folder)


def upgraded_worthiness(stored: Stored) -> Stored:
    keys, documents, arrays, manifest = stored
    if manifest["format_version"] > 1:
        return stored
    documents = documents | {"seen": _coarse(documents["seen"])}
    return Stored(
        keys, documents, arrays | {"weights": _renamed_weights(arrays["weights"])}, manifest
    )


def unrecorded_dev_rows(
    table: Sequence[Claim], keys: DataConfig, seen: Seen, folder: Path | None
) -> list[Claim]:
    """Format 3 did not record a table's dev rows. They are in its corpus, and it never saw them."""
    if folder and (folder / CORPUS).is_file():
        ids = json.loads((folder / CORPUS).read_bytes()).keys()
        table = [claim for claim in table if all(p.id in ids for p in claim.passages)]
    if keys.train_size:  # then it has not seen all of the other side either
        keys = replace(keys, groups="claims") if keys.groups == "auto" else keys
        _, table = partition(table, hold_out(table, keys.dev_share, keys, coarse_key)[0])
    return partition(table, seen.among(table))[0]


def _coarse(hashes: Sequence[str]) -> list[str]:
    """Claims were hashed by their letters and digits alone."""
    return [COARSE + hash for hash in hashes]


def _renamed_weights(by_name: Mapping[str, Any]) -> dict[str, Any]:
    renamed = dict(by_name)
    for pattern, new in _RENAMED_WEIGHTS.items():
        renamed = {re.sub(pattern, new, name): value for name, value in renamed.items()}
    return renamed


def _from_format_1(
    learned: Mapping[str, Learned], config: Config, labels: list[str]
) -> dict[str, Learned]:
    """The ranker held the stem vectors, and its features and a lone network had no names."""
    ranker, verdict = learned["ranker"], learned["verdict"]
    unlabelled = Learned.of({"vectors": ranker.part("vectors")})
    ranker = ranker.without("vectors")
    if unlabelled.weights:
        names = [*_FORMAT_1_FEATURES.split(), *config.ranker.network_names]
        ranker |= Learned({}, {"logistic.features": names})
    verdict = verdict.without("network") | Learned.of({"network1": verdict.part("network")})
    verdict |= Learned({}, {"classes": labels})
    return {"unlabelled": unlabelled, "ranker": ranker, "verdict": verdict}


def _with_limits(learned: Learned) -> Learned:
    """An early scaler had no lowest and highest value, and gets ones that nothing reaches."""
    scalers = {
        name: np.vstack([rows, np.full_like(rows, 1e30) * [[-1], [1]]]).astype(rows.dtype)
        for name, rows in learned.weights.items()
        if name.endswith("scaler") and len(rows) == 2
    }
    return learned | Learned(scalers)


def _without_claims(ranker: Learned, tokenizer: Tokenizer) -> Learned:
    """The ranker's memory held the training claims' text, where it now has their stems."""
    if (claims := (names := dict(ranker.vocabulary)).pop("memory.claims", None)) is None:
        return ranker
    places = {stem: place for place, stem in enumerate(names["memory.stems"])}
    stems = [
        sorted({places[s] for s in tokenizer.keywords(text) if s in places}) for text in claims
    ]
    arrays = {
        "memory.claim_starts": np.cumsum([0, *map(len, stems)], dtype=np.int32),
        "memory.claim_stems": np.array([n for of_claim in stems for n in of_claim], np.int32),
    }
    return Learned(ranker.weights | arrays, names)


def _without_nan(stored: Stored, folder: Path) -> Stored:
    """Release 0.1.0 could record held-out scores of NaN probabilities. They mean nothing."""
    keys, documents, arrays, manifest = stored
    held_out = manifest["held_out"]
    if np.isfinite([held_out.get(name, 0) for name in ("loss", "accuracy", "macro_f1")]).all():
        return stored
    warn(f"{folder}'s held-out scores came from NaN, and so did its calibration. Train it again.")
    history = [{k: v for k, v in one.items() if math.isfinite(v)} for one in documents["history"]]
    manifest = manifest | {"held_out": {"claims": 0, "evidence": held_out["evidence"]}}
    return Stored(keys, documents | {"history": history}, arrays, manifest)


def builder_of(config: Config, manifest: Manifest, own: OwnParts) -> Builder:
    """What puts together the verdict that a stored run had."""
    shared = config, manifest.labels, manifest.tokenizer, own, manifest.learns_labels
    if manifest.rules is None:
        return Builder(*shared)
    from scratchnet.store.earlier.verdicts import EarlierBuilder

    return EarlierBuilder(*shared, manifest.rules)


def as_then_read(corpus: Corpus, config: Config, manifest: Manifest) -> Corpus:
    """The very documents that a run before 0.4.0 learned from keep their passages and ids."""
    if (
        manifest.rules is None
        or not corpus.documents
        or corpus.sha256 != manifest.data.corpus_sha256
    ):
        return corpus
    from scratchnet.store.earlier.documents import EarlierDocuments

    warn(
        f"This run keeps the passages that release 0.3.0 cut from {corpus}. Those can lack tracked "
        "changes, footnotes and table rows, and hold struck-out text. Train it again to mend that."
    )
    return EarlierDocuments(corpus.path, config.data)


def inheritable(verdict: Learned, config: Config, manifest: Manifest) -> Learned:
    """What a new run can start from: not a referee that read other words or had another shape."""
    if manifest.rules is None:
        return verdict
    is_usual = manifest.learns_labels or config.is_stacked
    return verdict if is_usual and manifest.rules == Rules() else verdict.without("referee")


# Indexes


class _IndexWithoutTokens(Index):
    """Format 1 did not store the passages' tokens, so they are found again."""

    @functools.cached_property
    def tokens(self) -> TokenStore:
        return TokenStore.of((self.texts[row] for row in range(len(self))), self.tokenizer)


def upgraded_index(manifest: dict[str, Any]) -> tuple[Callable[..., Index], dict[str, Any]]:
    """The class that opens it, and its manifest."""
    if (version := manifest["format_version"]) > 2:
        return Index, manifest
    tokenizer = _tokenizer(flatten({"text": manifest["text"]}))
    return Index if version > 1 else _IndexWithoutTokens, manifest | {
        "tokenizer": asdict(tokenizer)
    }


# Studies. A folder can hold plans and results of several releases, so each is upgraded alone.


def upgraded_plan(plan: Mapping[str, Any]) -> dict[str, Any]:
    """Its configs stay as they were, since results are filed under their hashes."""
    missing = {
        "versions": {"scratchnet": "0.1.0"},
        "evidence": "retrieved",
        "comparisons": [],
        "margin": 0.0,
        "warnings": [],
        "base": plan.get("base") or plan["variants"]["majority"]["config"],
        "named_corpus": None,
        "also": [],
        "unlabelled": [],
    }
    of_variant = {"seeds_together": 1, "series": "", "training_claims": 0, "own_parts": {}}
    variants = {name: of_variant | {"title": name} | one for name, one in plan["variants"].items()}
    return {**missing, **plan, "variants": variants}


def upgraded_result(result: dict[str, Any]) -> dict[str, Any]:
    return {"seed_batching": 1} | result
