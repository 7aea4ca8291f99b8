import contextlib
import gc
import json
import os
import signal
import socket
import tracemalloc
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BROWSER, BROWSER_FLAGS, SAMPLES, finish, start
from playwright.sync_api import expect, sync_playwright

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


@pytest.fixture(scope="module")
def browser():
    if not BROWSER and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=BROWSER, args=BROWSER_FLAGS)


@pytest.fixture
def page(browser, url):
    """A phone's screen, with a verdict and its passages on it."""
    page, errors = browser.new_page(viewport={"width": 360, "height": 400}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    page.fill("#claim", CLAIM)
    page.click("#check")
    expect(page.locator("#verdict")).to_be_visible()
    yield page
    page.close()
    assert not errors


@contextlib.contextmanager
def answers_held_back(page):
    held = []
    page.route("**/api/check", lambda route: held.append(route))
    yield
    page.wait_for_timeout(200)
    for route in held:
        route.continue_()
    expect(page.locator("#verdict")).to_be_visible()
    page.unroute("**/api/check")


def ask_why(page, article="Hesk has a mill."):
    page.click("#to-article")
    page.fill("#article", article)
    page.click("#check-article")
    page.locator("#sentences button").first.click()


@pytest.mark.parametrize(
    "action",
    [lambda page: page.click("#check"), lambda page: page.press("#claim", "Enter"), ask_why],
    ids=["button", "enter", "why"],
)
def test_a_typed_passage_outlives_a_new_search(page, action):
    page.click("#add")
    page.get_by_label("Passage").fill("My words.")
    with page.expect_response("**/api/check"):
        action(page)
    expect(page.locator("#passages")).to_contain_text("not part of this verdict")
    expect(page.get_by_label("Passage")).to_have_value("My words.")


def test_an_answer_that_arrives_while_one_types_takes_neither_text_nor_cursor(page):
    page.click("#add")
    page.keyboard.type("Before")
    with answers_held_back(page):
        page.click("#judge")
        page.get_by_label("Passage").press("End")
        page.keyboard.type(" during")
    page.keyboard.type(" after")
    expect(page.get_by_label("Passage")).to_have_value("Before during after")


def test_two_quick_removals_remove_two_passages_and_keep_the_focus(page):
    texts = page.locator("#passages p").all_inner_texts()
    with answers_held_back(page):
        for _ in range(2):
            page.get_by_role("button", name="Remove").first.click()
    assert page.locator("#passages p").all_inner_texts() == texts[2:]
    assert page.evaluate("document.activeElement.id") == "verdict"


def test_a_new_claim_or_a_failed_request_leaves_no_old_verdict_and_the_error_is_seen(page):
    page.fill("#claim", "Another claim")
    expect(page.locator("#verdict")).to_be_hidden()
    expect(page.locator("#passages li")).to_have_count(0)
    page.fill("#claim", CLAIM)
    page.click("#check")
    expect(page.locator("#label")).to_be_in_viewport()
    page.route("**/api/check", lambda route: route.abort())
    page.get_by_role("button", name="Remove").last.click()
    expect(page.locator("#error")).to_be_in_viewport()
    expect(page.locator("#verdict")).to_be_hidden()
    page.click("#check")
    expect(page.locator("#passages li")).to_have_count(0)


def test_an_articles_guesses_are_grey_and_back_returns_to_it(page, url):
    page.click("#to-article")
    page.fill("#article", (SAMPLES / "debate.txt").read_text())
    page.click("#check-article")
    guess = page.locator("#sentences li", has_text="No passage settles this").first
    expect(guess.locator(".label")).to_have_css("color", "rgb(86, 97, 112)")
    guess.get_by_role("button").click()
    expect(page.locator("#verdict")).to_be_focused()
    page.go_back()
    expect(guess.get_by_role("button")).to_be_focused()
    page.go_back()
    expect(page.locator("#claim")).to_have_value(CLAIM)
    assert page.url == url


def test_text_in_another_language_gets_a_note(page):
    expect(page.locator("#language")).to_be_hidden()
    page.fill("#claim", "Der Hafen von Avrel friert nicht jeden Winter zu")
    page.click("#check")
    expect(page.locator("#language")).to_contain_text("not seem to be English")


def test_the_page_in_a_browser_at_a_phones_width(browser, url):
    page, requests, errors = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    expect(page.locator("#record")).to_contain_text("of its 12 held-out claims")

    page.fill("#claim", CLAIM)
    page.press("#claim", "Enter")
    answer = ask(url, body={"claim": CLAIM})[1]
    expect(page.locator("#label")).to_contain_text(answer["label"])
    expect(page.locator("#passages p")).to_have_text([p["text"] for p in answer["evidence"]])
    assert set(page.locator("mark").all_inner_texts()) <= {"harbour", "Avrel", "freezes"}
    assert "Avrel" in page.locator("mark").all_inner_texts()

    page.get_by_role("button", name="Edit").first.click()
    page.get_by_label("Passage").fill(TRAP + "x" * 200)
    page.get_by_role("button", name="Judge by these").click()
    expect(page.locator("#passages p").first).to_have_text(TRAP + "x" * 200)
    answer["evidence"][0]["text"] = TRAP + "x" * 200
    edited = ask(url, body={"claim": CLAIM, "passages": answer["evidence"]})[1]
    assert edited["probabilities"] != answer["probabilities"]
    expect(page.locator("#probabilities")).to_contain_text(
        f"{max(edited['probabilities'].values()):.0%}"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.fill("#claim", "Zxqv")
    page.click("#check")
    expect(page.locator("#note")).to_contain_text("No passage settles")
    expect(page.locator("#passages li")).to_have_count(1)  # the one that was typed
    page.click("#add")
    page.get_by_label("Passage").fill("Zxqv is so.")
    page.get_by_role("button", name="Judge by these").click()
    expect(page.locator("#passages mark")).to_have_text("Zxqv")

    article = (SAMPLES / "debate.txt").read_text() + "\n\n" + TRAP
    rows = ask(url, "api/article", {"text": article})[1]["sentences"]
    assert {("label" in row, row["check_worthy"]) for row in rows} == {
        (True, True),
        (False, False),
    }
    page.click("#to-article")
    page.fill("#article", article)
    page.click("#check-article")
    expect(page.locator("#sentences p")).to_have_text([row["text"] for row in rows])
    expect(page.locator("#sentences .label")).to_have_text(
        [r["label"] + " (a guess)" * (r["settled"] is False) for r in rows if "label" in r]
    )

    assert (page.locator("img").count(), page.title(), errors) == (0, "scratchnet: run", [])
    assert all(request.startswith(url) for request in requests)
    page.close()
