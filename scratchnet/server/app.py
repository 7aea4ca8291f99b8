"""A page on which to try a run, and the JSON routes that it calls. See docs/serve.md."""

import contextlib
import dataclasses
import ipaddress
import secrets
import socket
import threading
import warnings
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import flask
import waitress
from werkzeug.exceptions import HTTPException

from scratchnet.checker import FactChecker
from scratchnet.data.files.reading import is_unicode
from scratchnet.data.records import Claim, Evidence, Prediction
from scratchnet.data.sentences import document_sentences
from scratchnet.evaluation.record import track_record
from scratchnet.messages import ScratchnetError, ScratchnetWarning, spelled_out, warn
from scratchnet.retrieval.searcher import matched_words
from scratchnet.text.memo import forget_texts
from scratchnet.worthiness.run import WorthinessRun, ranked_sentences

LIMITS = {"claim": 1000, "passage": 10_000, "passages": 10, "article": 20_000, "sentences": 20}
_MOST_BYTES = 2**20


def create_app(
    checker: FactChecker,
    worthiness: WorthinessRun | None,
    title: str,
    host: str,
    abstain: float | None = None,
) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None, template_folder=".")
    app.config["MAX_CONTENT_LENGTH"] = _MOST_BYTES
    answers = Answers(checker, worthiness, abstain)

    @app.get("/")
    def front() -> flask.Response:
        nonce = secrets.token_urlsafe()
        about = {"title": spelled_out(title), "chooses": bool(worthiness), **answers.record}
        page = flask.render_template("page.html", about=about, limits=LIMITS, nonce=nonce)
        response = flask.make_response(page)
        response.headers["Content-Security-Policy"] = (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
            "connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
        )
        return response

    @app.post("/api/check")
    def check() -> dict[str, Any]:
        body = _body("claim", "passages")
        return answers.check(_text(body.get("claim"), "claim"), _passages(body.get("passages")))

    @app.post("/api/article")
    def article() -> dict[str, Any]:
        return answers.article(_text(_body("text").get("text"), "article"))

    @app.before_request
    def refuse_other_names() -> None:
        """A site could point its own name at this machine, and so read the answers."""
        if _is_loopback(host) and not _is_loopback(urlsplit(f"//{flask.request.host}").hostname):
            flask.abort(400, "This server answers only as localhost.")

    @app.errorhandler(ScratchnetError)
    def mistake(error: ScratchnetError) -> tuple[dict[str, Any], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    return app


class Answers:
    """One request at a time, because a checker serves one thread."""

    def __init__(
        self, checker: FactChecker, worthiness: WorthinessRun | None, abstain: float | None = None
    ) -> None:
        self._checker, self._worthiness, self._turn = checker, worthiness, threading.Lock()
        self._abstain = abstain
        self.record = track_record(checker, abstain)
        self._warm_up()

    def check(self, claim: str, passages: list[Evidence] | None) -> dict[str, Any]:
        with self._taking_turn():
            why = self._checker.explain(claim, passages, abstain=self._abstain)
            note = {"note": why.note}
            record = track_record(
                self._checker, self._abstain, "retrieved" if passages is None else "given"
            )
            return self._verdict(why.prediction) | {"explanation": why.shares()} | note | record

    def article(self, text: str) -> dict[str, Any]:
        with self._taking_turn():
            if not (sentences := document_sentences(text, self._checker.config.text.language)):
                raise ScratchnetError("The article has no sentences.")
            rows = ranked_sentences(sentences, self._worthiness)
            chosen = [row for row in rows if row["check_worthy"]][: LIMITS["sentences"]]
            claims = [Claim(f"sentence {row['number']}", row["text"]) for row in chosen]
            for row, prediction in zip(
                chosen, self._checker.predict(claims, abstain=self._abstain), strict=True
            ):
                row |= self._verdict(prediction)
            in_order = sorted(rows, key=lambda row: row["number"])
            return {"sentences": in_order} | self.record

    @contextlib.contextmanager
    def _taking_turn(self) -> Iterator[None]:
        with self._turn, warnings.catch_warnings(action="ignore", category=ScratchnetWarning):
            try:
                yield
            finally:
                forget_texts()

    def _verdict(self, prediction: Prediction) -> dict[str, Any]:
        tokenizer, claim = self._checker.searcher.index.tokenizer, prediction.text
        evidence = [
            dataclasses.asdict(passage) | {"pieces": matched_words(passage.text, claim, tokenizer)}
            for passage in prediction.evidence
        ]
        verdict = {key: getattr(prediction, key) for key in ("label", "settled", "probabilities")}
        return {"claim": claim, **verdict, "evidence": evidence}

    def _warm_up(self) -> None:
        """Compile the shapes that a claim can need, short and long, so that no visitor waits."""
        texts, most = self._checker.searcher.index.texts, self._checker.config.retrieval.top_k
        sample = texts[0][: LIMITS["claim"]].strip() or "ice"
        for text in ("ice", "ice " * self._checker.config.verdict.max_length):
            for count in {1, min(most, LIMITS["passages"])}:
                self.check("ice", [Evidence(str(n), f"{n} {text}") for n in range(count)])
        self.check(sample, None)
        if self._worthiness:
            self._worthiness.score_texts([sample])


def _body(*keys: str) -> dict[str, Any]:
    """Only as JSON, which a browser won't send here for another site without asking."""
    try:
        body = flask.request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or body.keys() - set(keys):
        raise ScratchnetError(f"Send a JSON object, with only the keys {' and '.join(keys)}.")
    return body


def _text(value: Any, what: str) -> str:
    if not (isinstance(value, str) and value.strip() and is_unicode(value)):
        raise ScratchnetError(f"The {what} must be text, and not empty.")
    if len(value) > LIMITS[what]:
        raise ScratchnetError(f"The {what} has over {LIMITS[what]:,} characters. Shorten it.")
    return value


def _passages(value: Any) -> list[Evidence] | None:
    if value is None:
        return None
    if not isinstance(value, list) or len(value) > LIMITS["passages"]:
        raise ScratchnetError(f"The passages must be a list of at most {LIMITS['passages']}.")
    passages = []
    for number, item in enumerate(value, 1):
        fields = item if isinstance(item, dict) else {"text": item}
        id, score = fields.get("id") or f"given-{number}", fields.get("score")
        is_number = isinstance(score, int | float) and abs(score) < 1e30
        if not (isinstance(id, str) and is_unicode(id)) or not (score is None or is_number):
            raise ScratchnetError(f"Passage {number}: an id must be text, and a score a number.")
        passages.append(Evidence(id, _text(fields.get("text"), "passage"), score))
    return passages


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def listen(host: str, port: int) -> socket.socket:
    if not _is_loopback(host):
        warn(f"Whoever can reach {host} can use this model and read its corpus. There is no login.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ScratchnetError(
            f"Port {port} of {host} can't be used ({error}). Choose another with --port."
        ) from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run(app: flask.Flask, listener: socket.socket) -> None:
    """Until Ctrl-C. A request that is too large is refused before it is read."""
    limits = {"threads": 16, "max_request_body_size": _MOST_BYTES}
    waitress.create_server(app, sockets=[listener], **limits).run()
