import gc
import json
import signal
import socket
import tracemalloc
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import SAMPLES, finish, start

from scratchnet import Evidence, FactChecker, Worthiness, read_claims
from scratchnet.server.app import Answers

CLAIM = "The harbour of Avrel freezes"
TRAP = "<img src=x onerror=\"document.title='hit'\"> {{ 7 * 7 }} harbour"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def url(trained, tmp_path_factory):
    worthiness = tmp_path_factory.mktemp("serve") / "worthiness"
    Worthiness({"members": "words"}).fit(SAMPLES / "checkthat.tsv").save(worthiness)
    interruptible = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start("serve", trained, "--port", 0, "--worthiness", worthiness, before=interruptible)
    try:
        yield process.stdout.readline().split()[-1]
    finally:
        process.send_signal(signal.SIGINT)
        finish(process)


def ask(url, route="api/check", body=None, **headers):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(
        url + route, data, {"Content-Type": "application/json"} | headers
    )
    try:
        response = DIRECT.open(request, timeout=120)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)


def test_the_json_routes_answer_as_python_does_alone_and_ten_at_once(url, trained):
    assert url.startswith("http://127.0.0.1:")
    claims = [claim.text for claim in read_claims(SAMPLES / "course/train-claims.json")][:10]
    alone = [ask(url, body={"claim": claim}) for claim in claims]
    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(lambda claim: ask(url, body={"claim": claim}), claims)) == alone

    why, (_, answer) = FactChecker.load(trained).explain(claims[0]), alone[0]
    assert answer["probabilities"] == pytest.approx(why.prediction.probabilities, abs=1e-5)
    assert answer["explanation"]["passages"] == pytest.approx(why.passages, abs=1e-5)
    _, again = ask(url, body={"claim": claims[0], "passages": answer["evidence"]})
    assert "nobody knows how often" in again["record"], "it was measured on retrieved evidence"
    assert again | {"record": answer["record"]} == answer

    for body, message in [
        ({"claim": " "}, "not empty"),
        ({"claim": "\ud800"}, "must be text"),
        ({"claim": "x" * 1001}, "over 1,000 characters"),
        ({"claim": "x", "passage": "y"}, "only the keys"),
        ({"claim": "x", "passages": ["y"] * 11}, "at most 10"),
        ({"claim": "x", "passages": [{"text": "y", "score": float("nan")}]}, "score a number"),
        (b"[" * 100_000, "JSON object"),
    ]:
        status, answer = ask(url, body=body)
        assert (status, message in answer["error"]) == (400, True), answer
    assert ask(url, body={"claim": "x"}, Host="elsewhere.invalid")[0] == 400
    assert ask(url, body={"claim": "x"}, **{"Content-Type": "text/plain"})[0] == 415
    assert {ask(url, path)[0] for path in ("server.html", "static/server.html", "../api.py")} == {
        404
    }

    port = int(url.rstrip("/").rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port)) as own, own.makefile("rb") as reply:
        own.sendall(
            b"POST /api/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"
        )
        assert b" 413 " in reply.readline()


def test_a_score_may_be_a_whole_number_of_any_length(url):
    def answer(score):
        return ask(url, body={"claim": CLAIM, "passages": [{"text": CLAIM, "score": score}]})

    assert answer(10**25) == answer(1e25)
    assert answer(10**25)[0] == 200


def test_the_server_keeps_nothing_of_a_request(trained):
    answers = Answers(FactChecker.load(trained), None)

    def traced_after(numbers):
        for n in numbers:
            words = " ".join(f"harbour{n}x{i}" for i in range(100))
            answers.check(f"{CLAIM} {n}", [Evidence("p", words)])
        gc.collect()
        snapshot = tracemalloc.take_snapshot()
        ours = snapshot.filter_traces([tracemalloc.Filter(True, "*/scratchnet/*.py")])
        return sum(trace.size for trace in ours.traces)

    tracemalloc.start()
    try:
        before, after = traced_after(range(2)), traced_after(range(2, 12))
    finally:
        tracemalloc.stop()
    assert after - before < 20_000  # their words alone take 60,000 bytes


def test_a_port_that_is_taken_gets_a_remedy(cli, trained):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", trained, "--port", taken.getsockname()[1], status=2).err
