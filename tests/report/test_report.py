import base64
import csv
import html
import json
import os
import re
import subprocess

import pytest
from helpers import BROWSER, BROWSER_FLAGS, SAMPLES, TINY

from scratchnet import Claim, Dataset, load_dataset, run_study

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
        assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_comparison_has_a_report(cli, tmp_path):
    truth = SAMPLES / "course/dev-claims.json"
    cli("report", truth, truth, "--groundtruth", truth, "--out", tmp_path / "r.html")
    assert "be told apart</td>" in (tmp_path / "r.html").read_text("utf-8")


PROBE = """<script>
const seen = {all: control("count").textContent};
function set(id, value) {
  control(id).value = value;
  control(id).dispatchEvent(new Event("input"));
}
set("label", "REFUTES"); seen.refutes = control("count").textContent;
set("search", "ONERROR"); seen.searched = control("count").textContent;
document.querySelector("details").dispatchEvent(new Event("toggle"));
seen.text = control("claims").textContent;
onload = () => {
  seen.title = document.title;
  seen.images = [...document.images].map((image) => image.naturalWidth > 0);
  add(document.body, "pre", JSON.stringify(seen));
};
</script>"""


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium")
def test_the_page_filters_claims_in_a_browser_and_runs_none_of_their_text(cli, study, tmp_path):
    cli("report", study, "--out", page := tmp_path / "r.html")
    page.write_text(page.read_text("utf-8").replace("</body>", PROBE + "</body>"), "utf-8")
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        BROWSER,
        "--headless",
        *BROWSER_FLAGS,
        *root,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        page.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<pre[^>]*>(.*)</pre>", dom)[1]))
    assert [seen[key] for key in ("all", "refutes", "searched")] == [
        f"{n} of 5 claims" for n in (5, 2, 1)
    ]
    assert f"[__proto__] {TRAP}" in seen["text"]
    assert (seen["title"], seen["images"]) == ("Study study", [True] * 8)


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
