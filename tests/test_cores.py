import os
import sys

import numpy as np
import pytest
from helpers import english_corpus, tiny

from scratchnet import Claim, Dataset, FactChecker, ScratchnetError
from scratchnet.cores import in_processes, in_threads, workers_starting
from scratchnet.text import layout
from scratchnet.training import networks


def test_workers_keep_the_order_and_a_dead_one_is_an_error(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")
    found = list(in_processes(lambda n: (n, os.getpid()), range(9), least=2))
    assert [n for n, _ in found] == list(range(9))
    assert os.getpid() not in {process for _, process in found}
    with pytest.raises(ScratchnetError, match="worker process died"):
        list(in_processes(os._exit, [1, 1], least=1))


def test_workers_that_were_started_early_do_the_later_work(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")

    def have_it():
        return list(in_processes(lambda name: name in sys.modules, ["wave"] * 8, least=1))

    assert not any(have_it())
    with workers_starting("wave", 1):  # one process is never worth starting
        pass
    assert not any(have_it())
    with pytest.raises(ScratchnetError, match="no such run"), workers_starting("os", 2):
        raise ScratchnetError("no such run")
    with workers_starting("wave", 2):
        pass
    assert any(any(have_it()) for _ in range(20))  # either worker may take any job


def test_the_number_of_cores_changes_neither_weights_nor_evidence(monkeypatch, tmp_path):
    corpus = english_corpus(400)
    claims = [
        Claim(id, text[5:45], "ab"[n % 2], (id,)) for n, (id, text) in enumerate(corpus.items())
    ]
    monkeypatch.setattr("scratchnet.ranking.ranker.WORTH_A_PROCESS", 5)
    monkeypatch.setattr("scratchnet.search.searcher._WORTH_A_PROCESS", 5)
    monkeypatch.setattr("scratchnet.unlabelled.vectors._BLOCK", 50)
    monkeypatch.setattr(
        layout, "in_processes", lambda work, items, least: in_processes(work, items, least=1)
    )

    def results(cores):
        monkeypatch.setenv("PJRT_NPROC", cores)
        monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path / cores))
        checker = FactChecker(tiny(model__kind="majority", ranker__folds=2))
        checker.fit(Dataset(corpus, {"train": claims[:40]}))
        own = layout.Layout(checker.searcher.index.analyzer, checker.config.verdict, marks=True)
        inputs = [layout.Texts(claim.text, (corpus[claim.id],)) for claim in claims[:20]]
        learned = [part.weights.values() for part in checker.run.learned.values()]
        return (
            [array.tobytes() for arrays in learned for array in arrays],
            checker.predict(claims[40:60]),
            [
                found.rows.tolist()
                for found in checker.searcher.best_for_all([c.text for c in claims])
            ],
            own.ids(inputs, layout.Vocabulary.empty(64)),
            own.count_stems([f"{n} {text}" for n in range(3) for text in corpus.values()]),
        )

    assert results("1") == results("2")


def test_many_claims_are_predicted_on_every_device_with_the_same_result(
    trained, on_cpu, monkeypatch
):
    claims = [f"The harbour of Avrel froze {n} times" for n in range(60)]
    on_one, forward, used = FactChecker.load(trained).predict(claims), networks.forward_pass, set()

    def watched(*arguments):
        outputs = forward(*arguments)
        used.update(outputs.devices())
        return outputs

    monkeypatch.setattr(networks, "_MANY", 10)
    monkeypatch.setattr(networks, "forward_pass", watched)
    on_all = FactChecker.load(trained).predict(claims)
    assert len(used) > 1
    chances = ([list(p.probabilities.values()) for p in own] for own in (on_one, on_all))
    np.testing.assert_allclose(*chances, atol=1e-5)


def test_workers_treat_floating_point_errors_as_their_caller_does(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")
    with np.errstate(invalid="ignore"):
        in_children = list(in_processes(lambda _: np.geterr()["invalid"], [1, 2], least=1))
        assert in_children == in_threads(lambda _: np.geterr()["invalid"], [1, 2]) == ["ignore"] * 2
