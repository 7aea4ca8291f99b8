import base64
import csv
import json
import re

import pytest
from helpers import SAMPLES, TINY
from playwright.sync_api import expect

from scratchnet import Claim, Dataset, Evidence, Prediction, load_dataset, run_study
from scratchnet.evaluation.statistics import PValue
from scratchnet.report.scoreboard import System
from scratchnet.report.summary import Summary
from scratchnet.report.tables import Table, to_csv

NAME = r"=A1|<b>$x_$ \input{y}"
TRAP = "</script><img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    sample, folder = load_dataset(SAMPLES / "course"), tmp_path_factory.mktemp("report") / "study"
    dev = [*sample.split("dev"), Claim("trap", f"harbour {TRAP}", "REFUTES", ("__proto__",))]
    data = Dataset(
        dict(sample.corpus) | {"__proto__": TRAP}, {"train": sample.split("train"), "dev": dev}
    )
    run_study({"split": "dev", "seeds": [0, 1], "variants": {NAME: TINY}}, data, folder)
    return folder


def test_users_text_stays_text_in_every_table_format(cli, study, tmp_path):
    for suffix in ("csv", "md", "tex"):
        cli("report", study, "--out", tmp_path / f"r.{suffix}")
    row = next(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert row["System"] == f"'{NAME}"
    assert float(row["Accuracy low"]) <= float(row["Accuracy"]) <= float(row["Accuracy high"])
    assert r"| =A1\|\<b\>\$x\_\$ \\input{y} | 2 |" in (tmp_path / "r.md").read_text()
    assert (
        r"=A1\textbar{}\textless{}b\textgreater{}\$x\_\$ \textbackslash{}input\{y\} & 2 &"
        in (tmp_path / "r.tex").read_text()
    )


def test_a_report_says_what_chose_the_model_and_what_scored_it(cli, study, trained, tmp_path):
    for source in (study, trained):
        cli("report", source, "--out", tmp_path / "r.html", "--overwrite")
        page = (tmp_path / "r.html").read_text("utf-8")
        for part in (
            "of the dev split",
            "out of fold on the training claims",
            "Claim alone",
            "Gold passage count alone",
            "Learning curves",
            "Confusion",
            "Calibration",
        ):
            assert part in page
        assert not re.search(r'(src|href)="(?!data:|#)', page)


def test_a_report_starts_with_its_contents_and_its_result(cli, study, trained, tmp_path):
    truth = SAMPLES / "course/dev-claims.json"
    for source in ([study], [trained], [truth, "--groundtruth", truth]):
        cli("report", *source, "--out", tmp_path / "r.html", "--overwrite")
        page = (tmp_path / "r.html").read_text("utf-8")
        headings = re.findall(r'<h2 id="(.*?)">(.*?)</h2>', page)
        assert re.findall(r'<a href="#(.*?)">(.*?)</a>', page) == headings
        assert {"Mistakes", "Baseline", "Statement"} <= {title for _, title in headings}
        assert page.index("Contents") < page.index('id="result"') < page.index("<h2")
    assert "is right on 100.0% of 4 claims" in page


def test_mistakes_are_counted_by_kind_of_claim():
    rows = [  # claim, gold label, gold passages, verdict
        ("Ice is not hot", "a", ("p",), "b"),
        ("Ice isn't wet at all today", "a", ("q",), "a"),
        ("It has 3 arches", "b", ("q",), "a"),
        ("It has three arches and a toll house", "b", (), "a"),
        ("Mills grind", "b", ("p",), "b"),
    ]
    claims = [Claim(str(n), *row[:3]) for n, row in enumerate(rows)]
    run = [Prediction(str(n), row[0], row[3], (Evidence("p"),)) for n, row in enumerate(rows)]
    table = Summary("", claims, [System("mine", {0: run})], []).table("breakdown")
    assert {row[2]: (row[3], row[4]) for row in table.rows} == {
        "a": (2, 1),
        "b": (3, 2),
        "up to 4 words": (3, 2),
        "over 4 words": (2, 1),
        "a negation": (2, 1),
        "no negation": (3, 2),
        "a number": (2, 2),
        "no number": (3, 1),
        "one that was found": (2, 1),
        "none that was found": (2, 1),
        "none to find": (1, 1),
    }


def test_a_lead_that_only_holms_correction_hides_is_not_answered_with_use_linear():
    claims = [Claim(str(n), f"claim {n}", "ab"[n % 2]) for n in range(100)]

    def system(name, right):
        run = [Prediction(c.id, c.text, "ab"[(n + (n >= right)) % 2]) for n, c in enumerate(claims)]
        return System(name, {0: run}, network=name != "linear")

    systems = [system("linear", 70), system("wide", 78), *(system(f"n{n}", 70) for n in range(7))]
    summary = Summary("", claims, systems, [], "accuracy")
    assert summary.recommended is None
    for part in ("wide leads linear by 0.080", "p 0.008", "36 pairs (p 0.281)", "`comparisons`"):
        assert part in summary.recommendation  # McNemar's p is 2 / 2**8
    named = summary.asking(comparisons=[("wide", "linear")])
    assert named.recommendation == "Use wide: it beats linear in Accuracy on the paired test."


@pytest.mark.parametrize("p", [0.0, 1e-9, 0.0007])
def test_a_small_p_value_is_shown_one_way_and_stored_whole(p):
    table = Table("", ["p"], [[PValue(p)]])
    assert (f"{PValue(p)}", table.text_rows()[1]) == ("<0.001", ["<0.001"])
    assert float(to_csv(table).split()[1]) == p


def test_a_comparison_has_a_report(cli, tmp_path):
    truth = SAMPLES / "course/dev-claims.json"
    cli("report", truth, truth, "--groundtruth", truth, "--out", tmp_path / "r.html")
    assert "be told apart</td>" in (tmp_path / "r.html").read_text("utf-8")


def test_a_studys_page_on_a_phone_filters_claims_and_runs_none_of_their_text(browser, study):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto((study / "report.html").as_uri())
    expect(page.locator("#result")).to_be_in_viewport()
    page.get_by_role("link", name="Mistakes").click()
    expect(page.get_by_role("heading", name="Mistakes", exact=True)).to_be_in_viewport()
    expect(page.locator("#count")).to_have_text("5 of 5 claims")
    page.select_option("#label", "REFUTES")
    expect(page.locator("#count")).to_have_text("2 of 5 claims")
    page.fill("#search", "ONERROR")
    page.click("summary")
    expect(page.locator("#claims")).to_contain_text(f"[__proto__] {TRAP}")
    assert page.title() == "Study study"
    assert page.evaluate("[...document.images].map((one) => one.naturalWidth > 0)") == [True] * 8
    widest = "Math.max(...[...document.querySelectorAll('html, table')].map((e) => e.scrollWidth))"
    assert page.evaluate(widest) <= 360
    page.close()


@pytest.mark.parametrize("suffix", ["csv", "md", "tex", "html"])
def test_no_escape_code_reaches_a_file(cli, tmp_path, suffix):
    code = "\x1b[2J\x9b\u202e"
    claims = {f"{n}{code}": {"claim": f"{n}{code}", "label": f"{n % 2}{code}"} for n in range(4)}
    (file := tmp_path / f"mine{code}.json").write_text(json.dumps(claims))
    cli("report", file, "--groundtruth", file, "--out", out := tmp_path / f"r.{suffix}")
    text = out.read_text("utf-8")
    images = [base64.b64decode(svg).decode() for svg in re.findall(r'base64,(.*?)"', text)]
    assert "x1b" in text
    assert not re.search(r"[\x1b\x9b\u202e]|\\u001b", "".join([text, *images]))
