"""Which keys have no effect under a config's design, and why."""

import fnmatch
from collections.abc import Iterator

from scratchnet.config.presets import Config, changed_keys

_OF_NETWORKS = """model.* referee.* random.order random.dropout verdict.combine verdict.repeats
verdict.ngrams verdict.features verdict.stances verdict.contrasts verdict.*_opinion verdict.passages
verdict.pair verdict.flags verdict.max_length verdict.long_passages verdict.min_count
verdict.vocabulary_size verdict.warm_start training.epochs training.patience training.select_by
training.masked_tokens training.batch_size training.learning_rate training.schedule
training.weight_decay training.clip training.label_smoothing training.focal training.buckets
training.optimizer"""
_OF_FEATURES = """ranker.candidates ranker.memory ranker.openings ranker.names ranker.hidden
ranker.neighbours ranker.networks"""
_OF_RANKER_NETWORKS = """ranker.width ranker.layers ranker.epochs ranker.negatives
ranker.masked_tokens"""


def unread_keys(config: Config, *, has_own_model: bool = False) -> dict[str, str]:
    """The keys that this design never reads, each with the reason."""
    keys = [key for key in config.flat() if key not in ("model.kind", "ranker.kind")]
    # A user's model, encoder or head is handed the whole `model` section, and may read any of it.
    of_model = () if has_own_model else _of_the_model(config)
    unread: dict[str, str] = {}
    for patterns, reason in (*_of_the_verdict(config), *of_model, *_of_the_ranker(config)):
        for pattern in patterns.split():
            for key in fnmatch.filter(keys, pattern):
                unread.setdefault(key, reason)
    return unread


def idle_keys(config: Config, *, has_own_model: bool = False) -> dict[str, str]:
    """Those of the unread keys that somebody changed."""
    _, changed = changed_keys(config)
    unread = unread_keys(config, has_own_model=has_own_model)
    return {key: reason for key, reason in unread.items() if key in changed}


def _of_the_ranker(config: Config) -> Iterator[tuple[str, str]]:
    """Patterns of keys that this design never reads, with the reason."""
    ranker = config.ranker
    if ranker.kind == "none":
        yield "ranker.*", "ranker.kind is none"
    if ranker.kind != "features":
        yield _OF_FEATURES, f"ranker.kind is {ranker.kind}"
    if not ranker.memory:
        yield "ranker.neighbours", "ranker.memory is off"
    if not ranker.network_names:
        yield _OF_RANKER_NETWORKS, "the ranker has no network"
    if ranker.selection != "cascade":
        yield "ranker.threshold ranker.second_threshold", "ranker.select is not cascade"
    uses_vectors = config.model.is_network and config.model.embeddings == "corpus"
    if ranker.kind == "none" and not uses_vectors:
        yield "vectors.*", "neither a ranker nor a network uses the stem vectors"


def _of_the_verdict(config: Config) -> Iterator[tuple[str, str]]:
    kind, verdict = config.model.kind, config.verdict
    if kind != "linear":
        yield "verdict.linear_*", f"model.kind is {kind}"
    if kind == "majority":
        keys = "verdict.words training.class_weights training.balanced_sampling"
        yield keys, "model.kind is majority"
    if not config.model.is_network:
        yield _OF_NETWORKS, f"model.kind is {kind}"
    elif config.is_stacked:
        keys = "verdict.*_opinion training.select_by training.patience"
        yield keys, "verdict.combine is learned"
    else:
        keys = "verdict.repeats verdict.ngrams verdict.features verdict.stances"
        yield keys, f"verdict.combine is {verdict.combine}"
        if verdict.second_opinion:
            yield "training.select_by training.patience", "verdict.second_opinion is on"
        else:
            yield "verdict.third_opinion", "verdict.second_opinion is off"
        if config.training.select_by == "last":
            yield "training.patience", "training.select_by is last"
    if not config.has_referee:
        yield "referee.[!c]* verdict.warm_start", "referee.contrasts is 0"
    if config.training.balanced_sampling:
        yield "training.class_weights", "training.balanced_sampling is on"


def _of_the_model(config: Config) -> Iterator[tuple[str, str]]:
    kind = config.model.kind
    if kind == "lstm":
        yield "model.heads model.feed_forward model.positions", "model.kind is lstm"
    else:
        yield "model.bidirectional", f"model.kind is {kind}"
    if kind in ("lstm", "transformer"):
        yield "model.twins", f"model.kind is {kind}"
