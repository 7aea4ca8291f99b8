"""The served page, in a browser at a phone's width."""

import contextlib
import threading

import pytest
from helpers import SAMPLES
from playwright.sync_api import expect
from werkzeug.serving import make_server

from scratchnet import FactChecker, Worthiness
from scratchnet.server.app import create_app

CLAIM = "The harbour of Avrel freezes"
TRAP = "<img src=x onerror=\"document.title='hit'\"> {{ 7 * 7 }} harbour"


@contextlib.contextmanager
def serving(checker, worthiness=None, abstain=None):
    app = create_app(checker, worthiness, "run", "127.0.0.1", abstain)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()


@contextlib.contextmanager
def opened(browser, url, height=700):
    """With a verdict and its passages on it."""
    page, faults = browser.new_page(viewport={"width": 360, "height": height}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    page.goto(url)
    page.fill("#claim", CLAIM)
    page.answer = answered(page, lambda: page.press("#claim", "Enter"))[1]
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def url(trained):
    worthiness = Worthiness({"members": "words"}).fit(SAMPLES / "checkthat.tsv")
    with serving(FactChecker.load(trained), worthiness.run) as url:
        yield url


@pytest.fixture
def page(browser, url):
    with opened(browser, url) as page:
        yield page


def button(page, name):
    return page.get_by_role("button", name=name)


def answered(page, action):
    """What the action sent, and what came back."""
    with page.expect_response("**/api/check") as caught:
        action()
    expect(page.locator("#verdict")).to_be_visible()
    return caught.value.request.post_data_json, caught.value.json()


@contextlib.contextmanager
def answers_held_back(page):
    held = []
    page.route("**/api/*", lambda route: held.append(route))
    yield
    page.wait_for_timeout(200)
    for route in held:
        with page.expect_response("**/api/*"):
            route.continue_()
    page.wait_for_timeout(200)
    page.unroute("**/api/*")


def add_passage(page, text):
    page.click("#add")
    page.keyboard.insert_text(text)


def check_article(page, article="Avrel has ice in its harbour."):
    page.click("#to-article")
    page.fill("#article", article)
    with page.expect_response("**/api/article") as caught:
        page.click("#check-article")
    return caught.value.json()["sentences"]


def ask_why(page):
    check_article(page)
    page.locator("#sentences button").first.click()


def test_a_verdict_shows_its_passages_the_matching_words_and_the_language(page):
    expect(page.locator("#record")).to_contain_text("of its 12 held-out claims")
    expect(page.locator("#language")).to_contain_text("It reads English")
    expect(page.locator("#label")).to_contain_text(page.answer["label"])
    expect(page.locator("#passages p")).to_have_text([p["text"] for p in page.answer["evidence"]])
    assert {"Avrel"} <= set(page.locator("mark").all_inner_texts()) <= set(CLAIM.split())
    sizes = [one.bounding_box() for one in page.get_by_role("button").all()]
    assert min(min(size["width"], size["height"]) for size in sizes) >= 44


def test_an_edited_passage_loses_its_verdict_at_once_and_is_judged_as_the_users_own(page):
    text = TRAP + "x" * 200
    button(page, "Edit").first.click()
    expect(page.locator("#verdict")).to_be_visible()
    page.get_by_label("Passage").fill(text)
    expect(page.locator("#verdict")).to_be_hidden()
    expect(page.locator("mark")).to_have_count(0)
    sent, answer = answered(page, lambda: page.click("#judge"))
    assert sent["passages"][0] == text
    scores = [passage["score"] for passage in page.answer["evidence"]]
    assert [passage["score"] for passage in answer["evidence"]] == [None, *scores[1:]]
    expect(page.locator("#passages p").first).to_have_text(text)
    expect(page.locator("#probabilities")).to_contain_text(
        f"{max(answer['probabilities'].values()):.0%}"
    )
    expect(page.locator("#record")).to_contain_text("nobody knows how often")
    assert (page.locator("img").count(), page.title()) == (0, "scratchnet: run")


def test_a_new_claim_keeps_only_typed_passages_and_none_of_the_old_marks(page):
    add_passage(page, "Avrel has a harbour.")
    answered(page, lambda: page.click("#judge"))
    expect(page.locator("#passages li").last.locator("mark")).to_have_count(2)
    page.fill("#claim", "Zxqv")
    expect(page.locator("#verdict")).to_be_hidden()
    expect(page.locator("#passages p")).to_have_text(["Avrel has a harbour."])
    expect(page.locator("mark")).to_have_count(0)
    answered(page, lambda: page.click("#check"))
    expect(page.locator("#note")).to_contain_text("No passage settles")


@pytest.mark.parametrize(
    "search", [lambda page: page.click("#check"), ask_why], ids=["check", "why"]
)
def test_a_typed_passage_outlives_a_search_and_remove_does_not_bring_it_in(page, search):
    add_passage(page, "My words.")
    _, answer = answered(page, lambda: search(page))
    sent, _ = answered(page, button(page, "Remove").last.click)
    assert [p["text"] for p in sent["passages"]] == [p["text"] for p in answer["evidence"][:-1]]
    expect(page.locator("#passages li").first).to_contain_text("not part of this verdict")
    expect(page.get_by_label("Passage")).to_have_value("My words.")


def test_a_double_click_removes_one_passage_and_undo_brings_it_back(page):
    for text in ("First.", "Second."):
        add_passage(page, text)
    button(page, "Remove").nth(-2).dblclick()
    expect(page.get_by_label("Passage")).to_have_value("Second.")
    button(page, "Undo").click()
    expect(page.get_by_label("Passage").first).to_have_value("First.")


def test_nothing_moves_when_passages_are_removed(page):
    last = page.locator("#passages li").last
    last.scroll_into_view_if_needed()
    before = last.bounding_box()["y"]
    for _ in range(2):
        with answers_held_back(page):
            button(page, "Remove").last.click()
            assert last.bounding_box()["y"] == pytest.approx(before, abs=1)
        expect(page.locator("#verdict")).to_be_visible()
        assert last.bounding_box()["y"] == pytest.approx(before, abs=1)
    expect(button(page, "Undo").first).to_be_focused()


def test_typed_text_outlives_why_and_a_reload(page):
    add_passage(page, "My words.")
    answered(page, lambda: ask_why(page))
    page.reload()
    expect(page.locator("#claim")).to_have_value("Avrel has ice in its harbour.")
    expect(page.locator("#article")).to_have_value("Avrel has ice in its harbour.")
    expect(page.get_by_label("Passage")).to_have_value("My words.")
    expect(page.locator("#verdict")).to_be_hidden()
    button(page, "Bring back").click()
    expect(page.locator("#claim")).to_have_value(CLAIM)


def test_a_late_answer_takes_no_focus_and_closes_no_box(page):
    with answers_held_back(page):
        page.click("#judge")
        button(page, "Edit").first.click()
    expect(page.locator("#verdict")).to_be_visible()
    expect(page.get_by_label("Passage")).to_be_focused()
    with answers_held_back(page):
        page.click("#check")
        add_passage(page, "Before")
    page.keyboard.type(" after")
    expect(page.get_by_label("Passage").last).to_have_value("Before after")


def test_a_late_answer_about_another_text_is_never_shown(page):
    with answers_held_back(page):
        page.click("#check")
        page.fill("#claim", "Another claim")
        page.click("#to-article")
        page.fill("#article", "Avrel has ice in its harbour.")
        page.click("#check-article")
        page.fill("#article", "Another text.")
    expect(page.locator("#sentences li, #passages li")).to_have_count(0)


def test_add_stops_at_the_limit_and_a_search_that_passes_it_says_what_to_do(page):
    found = len(page.answer["evidence"])
    page.fill("#claim", "Zxqv")
    for n in range(10):
        add_passage(page, f"Passage {n}.")
    expect(page.locator("#add")).to_be_disabled()
    page.fill("#claim", CLAIM)
    expect(page.locator("#limit")).to_contain_text(f"at most 10 passages. Remove {found} to")
    expect(page.locator("#judge")).to_be_disabled()


def test_a_failed_request_leaves_no_old_verdict_and_its_error_is_seen(page):
    page.route("**/api/check", lambda route: route.abort())
    button(page, "Remove").last.click()
    expect(page.locator("#error")).to_be_in_viewport()
    expect(page.locator("#verdict")).to_be_hidden()


def test_an_article_with_worthiness(page):
    rows = check_article(page, (SAMPLES / "debate.txt").read_text() + "\n\n" + TRAP)
    assert {("label" in r, r["check_worthy"]) for r in rows} == {(True, True), (False, False)}
    expect(page.locator("#sentences p")).to_have_text([row["text"] for row in rows])
    expect(page.locator("#sentences .label")).to_have_text(
        [r["label"] + " (a guess)" * (r["settled"] is False) for r in rows if "label" in r]
    )
    expect(page.locator("#article-language")).to_be_in_viewport()
    expect(page.locator("#sentences")).to_contain_text("Not worth checking")

    checked = page.locator("#sentences li", has=page.locator(".label")).first
    expect(checked.locator(".label")).to_have_css("color", "rgb(86, 97, 112)")  # nothing settles it
    answered(page, checked.get_by_role("button").click)
    page.go_back()
    expect(checked.get_by_role("button")).to_be_focused()
    page.fill("#article", "Another text.")
    expect(page.locator("#sentences li")).to_have_count(0)
    page.go_back()
    expect(page.locator("#claim")).to_have_value(CLAIM)


@pytest.mark.filterwarnings("ignore::scratchnet.ScratchnetWarning")
def test_abstaining_on_a_corpus_with_sources(browser, trained):
    checker = FactChecker.load(trained, corpus=SAMPLES / "documents")
    with serving(checker, abstain=0.05) as url, opened(browser, url) as page:
        expect(page.locator("#label")).to_have_text("No answer: not sure enough")
        sources = [f"From {passage.source}" for passage in checker.check(CLAIM).evidence]
        assert sources
        expect(page.locator(".source")).to_have_text(sources)
        button(page, "Edit").first.click()
        page.get_by_label("Passage").fill("Mine.")
        answered(page, lambda: page.click("#judge"))
        expect(page.locator(".source")).to_have_text(sources[1:])
        check_article(page)
        expect(page.locator("#sentences .label")).to_have_text("No answer: not sure enough")
