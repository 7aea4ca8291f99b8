import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from helpers import english_corpus, index_of, tiny
from threadpoolctl import threadpool_info, threadpool_limits

from scratchnet import Claim, Dataset, FactChecker, ScratchnetError, devices, inputs, nn
from scratchnet.config.retrieval import RetrievalConfig
from scratchnet.cores import core_count, in_processes, in_threads, one_thread
from scratchnet.nn import prediction
from scratchnet.retrieval.bags import BagMaker
from scratchnet.retrieval.searcher import Searcher
from scratchnet.retrieval.vectors import StemVectors
from scratchnet.text import layout


def test_workers_keep_the_order_and_a_dead_one_is_an_error(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")
    found = list(in_processes(lambda n: (n, os.getpid()), range(9), least=2))
    assert [n for n, _ in found] == list(range(9))
    assert os.getpid() not in {process for _, process in found}
    with pytest.raises(ScratchnetError, match="worker process died"):
        list(in_processes(os._exit, [1, 1], least=1))


def test_work_is_never_shared_among_threads_wherever_it_is_asked_for(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")

    def threads_of_the_caller():
        from threading import get_ident

        places = set(in_processes(lambda _: (os.getpid(), get_ident()), range(8), least=1))
        return {thread for process, thread in places if process == os.getpid()} - {get_ident()}

    for backend in ("loky", "threading"):
        pool = joblib.Parallel(2, backend=backend)
        assert pool([joblib.delayed(threads_of_the_caller)()]) == [set()]
    with joblib.parallel_config("threading"):
        assert threads_of_the_caller() == set()
    monkeypatch.setattr(multiprocessing, "parent_process", object)  # as in a daemon
    assert set(in_processes(lambda _: os.getpid(), range(8), least=1)) == {os.getpid()}


def test_threads_that_share_a_searcher_get_what_one_would(request):
    texts = list(english_corpus(400).values())
    searcher = Searcher(index_of(texts), RetrievalConfig(candidates=5))

    def found(text):
        return np.concatenate(searcher.bm25.search(searcher.index.term_ids(text), 5)).tolist()

    alone, interval = list(map(found, texts)), sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(found, texts)) == alone


def test_blas_keeps_one_thread_until_the_last_user_is_done():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before, first, second = threads(), one_thread(), one_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == before


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_workers_end_with_a_command_that_is_killed(ending):
    code = f"""
import pickle
import signal, time
from scratchnet.cores import in_processes
next(in_processes(time.sleep, [0, 100], least=1))
signal.raise_signal({ending.value})
"""
    # This returns only when no process holds the output open.
    ended = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        env=os.environ | {"PJRT_NPROC": "2"},
        timeout=90,
    )
    assert ended.returncode == -ending


def test_a_containers_quota_limits_our_workers_and_xlas_threads(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    devices.prepare_devices()
    assert (core_count(), os.environ["NPROC"]) == (3, "3")


def test_the_number_of_cores_changes_neither_weights_nor_evidence(monkeypatch, tmp_path):
    corpus = english_corpus(400)
    claims = [
        Claim(id, text[5:45], "ab"[n % 2], (id,)) for n, (id, text) in enumerate(corpus.items())
    ]
    monkeypatch.setattr("scratchnet.retrieval.ranker.WORTH_A_PROCESS", 5)
    monkeypatch.setattr("scratchnet.retrieval.searcher._WORTH_A_PROCESS", 5)
    monkeypatch.setattr("scratchnet.retrieval.vectors._BLOCK", 50)
    monkeypatch.setattr(
        inputs, "in_processes", lambda work, items, least: in_processes(work, items, least=1)
    )

    def results(cores):
        monkeypatch.setenv("PJRT_NPROC", cores)
        monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path / cores))
        checker = FactChecker(tiny(model__kind="majority", ranker__folds=2))
        checker.fit(Dataset(corpus, {"train": claims[:40]}))
        marked = layout.Layout(marks=True)
        texts = [inputs.Texts(claim.text, (corpus[claim.id],)) for claim in claims[:20]]
        learned = [part.weights.values() for part in checker.run.learned.values()]
        return (
            [array.tobytes() for arrays in learned for array in arrays],
            checker.predict(claims[40:60]),
            [
                found.rows.tolist()
                for found in checker.searcher.best_for_all([c.text for c in claims])
            ],
            [x.tolist() for x in inputs.encode(texts, nn.Vocabulary.empty(64, marked)).values()],
            inputs.count_stems([f"{n} {t}" for n in range(3) for t in corpus.values()], marked),
        )

    assert results("1") == results("2")


def test_many_claims_are_predicted_on_every_device_with_the_same_result(
    trained, on_cpu, monkeypatch
):
    claims = [f"The harbour of Avrel froze {n} times" for n in range(60)]
    on_one, forward, used = (
        FactChecker.load(trained).predict(claims),
        prediction._compiled("cpu"),
        set(),
    )

    def watched(*arguments):
        outputs = forward(*arguments)
        used.update(outputs.devices())
        return outputs

    monkeypatch.setattr(prediction, "_MANY", 10)
    monkeypatch.setattr(prediction, "_compiled", lambda platform: watched)
    on_all = FactChecker.load(trained).predict(claims)
    assert len(used) > 1
    chances = ([list(p.probabilities.values()) for p in found] for found in (on_one, on_all))
    np.testing.assert_allclose(*chances, atol=1e-5)


def test_workers_treat_floating_point_errors_as_their_caller_does(monkeypatch):
    monkeypatch.setenv("PJRT_NPROC", "2")
    with np.errstate(invalid="ignore"):
        in_children = list(in_processes(lambda _: np.geterr()["invalid"], [1, 2], least=1))
        assert in_children == in_threads(lambda _: np.geterr()["invalid"], [1, 2]) == ["ignore"] * 2


def test_what_a_worker_unpickles_for_each_job_does_not_pile_up():
    index = index_of(english_corpus(50).values())
    maker = BagMaker(index, StemVectors([], np.zeros((0, 4))))
    job = pickle.dumps((Searcher(index, RetrievalConfig()), maker))
    searcher, maker = pickle.loads(job)
    assert pickle.loads(job)[0] is searcher
    freed = weakref.ref(maker)
    del maker  # without waiting for the garbage collector
    assert freed() is None
