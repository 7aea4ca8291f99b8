"""The members, an SVM on each one's kernel, and an SVM on the mean of them all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from scratchnet.config.data import DataConfig
from scratchnet.data.splits import Folds, deal, hold_out, partition
from scratchnet.evaluation.metrics import Margins
from scratchnet.learned import Learned
from scratchnet.linear import fit_svm
from scratchnet.messages import ScratchnetError, require_finite
from scratchnet.progress import log
from scratchnet.worthiness import pictures
from scratchnet.worthiness.config import NETWORK_MEMBERS, PICTURE_MEMBERS, WorthinessConfig
from scratchnet.worthiness.items import Items
from scratchnet.worthiness.members import Member, Ngrams, Outputs, OwnFeatures

ENSEMBLE = "ensemble"


def choose_members(config: WorthinessConfig, items: Items) -> list[str]:
    """Their names. An external member's is `text:COLUMN` or `features:NUMBER`."""
    names = [*config.member_names(pictures=any(map(pictures.exists, items.images)))]
    names += [f"text:{column}" for column in items.extra_texts]
    names += [f"features:{n + 1}" for n in range(len(items.features))]
    if not names:
        raise ScratchnetError("There is no member. Give --members, --extra-text or --features.")
    return names


def deal_folds(config: WorthinessConfig, items: Items) -> Folds:
    """Some rows of each kind are held out of every fold, more than was asked if need be. Each of
    the others is held out of one."""
    claims, splitting = items.as_claims(), DataConfig(split_seed=config.split_seed)
    for share in (config.training.held_out, 0.25, 0.5):
        [held_out] = hold_out(claims, share, splitting)
        if len(set(items.gold[held_out])) == 2:
            dealt = deal(partition(claims, held_out)[0], config.folds, splitting)
            folds = np.ones((len(dealt), len(claims)), bool)
            folds[:, ~held_out] = dealt
            return folds
    raise ScratchnetError(
        f"Training needs several texts of each kind, but {items.gold.sum()} of {len(claims)} rows "
        "are check-worthy, and equal texts count once. Add rows."
    )


class Ensemble:
    def __init__(self, config: WorthinessConfig, names: Sequence[str]) -> None:
        self.config, self.members = config, {name: _member(name, config) for name in names}

    @property
    def reads_pictures(self) -> bool:
        return not set(self.members).isdisjoint(PICTURE_MEMBERS)

    def fit(
        self, items: Items, folds: Folds, checkpoints: Path | None = None
    ) -> dict[str, Margins]:
        """Learn. Returns the held-out rows' scores, from before the SVMs learned from them too."""
        # Where a file names pictures that are all lost, say so even though none will be used.
        items = self._with_pictures(items, self.config.members == "auto" and any(items.images))
        if self.reads_pictures and not (items.pictures and items.pictures.shown.any()):
            raise ScratchnetError(
                "No row has a picture that can be read. Name their column with --image and their "
                "folder with --image-folder, or leave image and fusion out with --members."
            )
        views = {
            name: member.fit(items, folds, checkpoints) for name, member in self.members.items()
        }
        self.svms, scores, held = {}, {}, folds.all(axis=0)
        for name, rows in _kernels(views):
            log.info("SVM: %s", name)
            scores[name] = rows @ self._svm(rows[~held], items.gold[~held])
            self.svms[name] = self._svm(rows, items.gold)
        return {
            name: margins[held] for name, margins in (scores | _classifier_scores(views)).items()
        }

    def __call__(self, items: Items) -> dict[str, Margins]:
        """The scores of the ensemble, of each member's SVM and of each network's classifier."""
        items = self._with_pictures(items, False)
        views = {name: member(items) for name, member in self.members.items()}
        kernels = ((name, rows) for name, rows in _kernels(views) if name in self.svms)
        scores = {name: rows @ self.svms[name] for name, rows in kernels} | _classifier_scores(
            views
        )
        require_finite(list(scores.values()), "The scores")
        return scores

    def learned(self) -> Learned:
        # By number, because a column's name may hold a full stop.
        parts = {f"member{n}": m.learned() for n, m in enumerate(self.members.values(), 1)}
        return Learned.of(parts | {"svm": Learned(self.svms)})

    def restore(self, learned: Learned, wanted: Sequence[str]) -> None:
        """Keep only the `wanted` members. The ensemble's own score needs them all."""
        self.svms, names = learned.part("svm").weights, list(self.members)
        if len(wanted) < len(names):
            self.svms = {name: self.svms[name] for name in wanted}
        self.members = {name: self.members[name] for name in wanted}
        for name, member in self.members.items():
            member.restore(learned.part(f"member{names.index(name) + 1}"))

    def _svm(self, rows: Any, labels: np.ndarray) -> np.ndarray:
        return fit_svm(
            rows, labels, c=self.config.svm_c, weighting=self.config.training.class_weights
        )

    def _with_pictures(self, items: Items, anyway: bool) -> Items:
        if not (self.reads_pictures or anyway):
            return items
        paths = items.images or [None] * len(items.ids)
        return replace(items, pictures=pictures.read_pictures(paths, self.config.image_size))


def _member(name: str, config: WorthinessConfig) -> Member:
    kind, _, source = name.partition(":")
    if kind in NETWORK_MEMBERS:
        from scratchnet.worthiness.networks import NetworkMember  # only they need JAX

        return NetworkMember(kind, config)
    return OwnFeatures(int(source) - 1) if kind == "features" else Ngrams(kind, source)


def side_by_side(members: Sequence[Any]) -> Any:
    """Rows whose inner products are the mean of the members' kernels, plus 1 for the bias."""
    scaled = [vectors / np.sqrt(len(members)) for vectors in members]
    return sparse.hstack([*scaled, np.ones((members[0].shape[0], 1))], format="csr")


def _kernels(views: Mapping[str, Outputs]) -> Iterator[tuple[str, Any]]:
    yield ENSEMBLE, side_by_side([view.vectors for view in views.values()])
    for name, view in views.items():
        yield name, side_by_side([view.vectors])


def _classifier_scores(views: Mapping[str, Outputs]) -> dict[str, Margins]:
    return {f"{name}-classifier": v.scores for name, v in views.items() if v.scores is not None}
