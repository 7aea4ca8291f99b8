"""Downloads, from a loopback server whose files have the layout of the publishers'."""

import contextlib
import email.utils
import hashlib
import http.server
import io
import json
import tarfile
import threading
import time
import zipfile

import pytest
from helpers import SAMPLES

from scratchnet import ScratchnetError, load_dataset
from scratchnet.data.catalogue import catalogue


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
            archive.writestr(f"__MACOSX/{name}", b"\0")
        archive.writestr("../outside.jsonl", b"{}")
    return buffer.getvalue()


def published():
    with tarfile.open(fileobj=(scifact := io.BytesIO()), mode="w:gz") as tar:
        tar.add(SAMPLES / "scifact", "data")
        tar.add(SAMPLES / "table.csv", "data/cross_validation/fold_1/claims_dev_1.jsonl")
    nli = lines(
        *(
            {"sentence1": "A", "sentence2": f"B{n}", "gold_label": label}
            for n, label in enumerate(["neutral", "entailment"])
        )
    )
    pairs = lines({"claim": "B", "evidence": "A", "label": "REFUTES"})
    claims = lines(
        {
            "id": 1,
            "claim": "It grinds",
            "label": "SUPPORTS",
            "evidence": [[[1, 1, "Mill", 1]], [[1, 1, "Mill", 0]]],
        },
        {
            "id": 2,
            "claim": "It is red",
            "label": "NOT ENOUGH INFO",
            "evidence": [[[1, None, None, None]]],
        },
    )
    page = lines(
        {"id": "Mill", "text": "", "lines": "0\tA mill -LRB- old -RRB- .\n1\tIt grinds .\tlink"}
    )
    return {
        "climate-fever.jsonl": (SAMPLES / "climate-fever.jsonl").read_bytes(),
        "data.tar.gz": scifact.getvalue(),
        "snli_1.0.zip": zipped(
            {
                f"snli_1.0/snli_1.0_{s}.{e}": nli
                for s in ("train", "dev", "test")
                for e in ("jsonl", "txt")
            }
        ),
        "multinli_1.0.zip": zipped(
            {
                f"multinli_1.0/multinli_1.0_{s}.jsonl": nli
                for s in ("train", "dev_matched", "dev_mismatched")
            }
        ),
        "vitaminc.zip": zipped({f"vitaminc/{s}.jsonl": pairs for s in ("train", "dev", "test")}),
        "wiki-pages.zip": zipped({"wiki-pages/wiki-001.jsonl": page, "license.html": b"<p>"}),
        "fever_symmetric_dev.jsonl": lines(
            {
                "id": "1",
                "claim": "B",
                "evidence": "A",
                "sentence1": "A",
                "sentence2": "B",
                "gold_label": "REFUTES",
                "label": "REFUTES",
                "evid": [["A", 1.0]],
            }
        ),
        **dict.fromkeys(["train.jsonl", "paper_dev.jsonl", "paper_test.jsonl"], claims),
    }


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Makes the catalogue point at it. `faults` lists what goes wrong with the next requests."""
    files = published()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            served.starts.append(start)
            fault, content = served.faults.pop(0) if served.faults else None, files[self.path[1:]]
            if fault == "busy":
                return self.send_error(503)
            if isinstance(fault, tuple):  # a whole answer
                status, headers, body = fault
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(body)
                return None
            content = content if fault == "no ranges" else content[start:]
            self.send_response(200 if fault == "no ranges" else 206)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100] if fault == "cut" else content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        served.starts, served.faults, served.waits, served.entries = [], [], [], catalogue()
        for file in (file for entry in served.entries.values() for file in entry["files"]):
            name = file["url"].rpartition("/")[2]
            file["url"] = f"http://127.0.0.1:{served.server_port}/{name}"
            file["sha256"] = hashlib.sha256(files[name]).hexdigest()
            file["size"] = len(files[name])
        monkeypatch.setattr("scratchnet.data.catalogue.catalogue", lambda: served.entries)
        monkeypatch.setattr("scratchnet.data.files.downloads.time.sleep", served.waits.append)
        monkeypatch.setattr("scratchnet.data.files.downloads._BLOCK", 50)
        monkeypatch.setenv("SCRATCHNET_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("name", "splits"),
    [
        ("climate-fever", ["train", "dev"]),
        ("scifact", ["train", "dev"]),
        ("snli", ["train", "dev", "test"]),
        ("multinli", ["train", "dev", "mismatched"]),
        ("vitaminc", ["train", "dev", "test"]),
        ("fever", ["train", "dev", "test"]),
        ("fever-pairs", ["train", "dev", "test", "symmetric"]),
    ],
)
def test_each_name_is_downloaded_once_and_only_what_it_needs_is_unpacked(
    server, tmp_path, name, splits
):
    data, requests = load_dataset(name), len(server.starts)
    assert [split for split in data.split_names if data.split(split)] == splits
    assert load_dataset(name).split("dev") == data.split("dev")
    assert len(server.starts) == requests
    unwanted = ("outside", "MACOSX", ".txt", "license", "dev_1")
    assert not [file for file in tmp_path.rglob("*") if any(word in file.name for word in unwanted)]


def test_fevers_pairs_are_the_same_from_the_download_and_from_a_local_folder(server, tmp_path):
    [claim] = load_dataset("fever-pairs").split("train")
    assert [passage.text for passage in claim.passages] == ["It grinds .", "A mill ( old ) ."]
    assert load_dataset(f"fever-pairs:{tmp_path / 'data/sets/fever'}").split("train") == [claim]


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["busy", "busy"], [0, 0, 0]),
        (["cut"] * 4, [0, 100, 200, 300, 400]),
        (["cut", "no ranges"], [0, 100]),
    ],
)
def test_a_download_is_tried_again_from_where_it_stopped(server, faults, starts):
    server.faults = faults
    assert load_dataset("climate-fever").split("dev")
    assert server.starts == starts


def test_a_refusal_is_told_by_its_status_and_is_not_tried_again(server):
    server.faults = [(404, {}, b"")]
    with pytest.raises(ScratchnetError, match="404"):
        load_dataset("climate-fever")
    assert server.starts == [0]


def test_a_server_is_left_alone_for_as_long_as_it_asks(server):
    date = email.utils.formatdate(time.time() + 100, usegmt=True)
    server.faults = [(429, {"Retry-After": "7"}, b""), (503, {"Retry-After": date}, b"")]
    assert load_dataset("climate-fever").split("dev")
    assert server.waits == [7, pytest.approx(100, abs=30)]
    server.faults = [(503, {"Retry-After": "soon"}, b""), (429, {"Retry-After": "3600"}, b"")]
    with pytest.raises(ScratchnetError, match=r"429.*3,600"):
        load_dataset("scifact")
    assert server.waits[2:] == [1]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {"Content-Type": "text/html"}, b"<p>Log in</p>" * 99), "web page"),
        ((200, {}, b"Log in" * 99), "wrong hash"),
        ((200, {"Content-Length": "6"}, b"Log in"), "6 bytes"),
        ((200, {}, b"x" * 2**20), "more than"),
        ((206, {}, b"x" * 2**20), "more than"),
        ((206, {"Content-Range": "bytes 0-5/6"}, b"Log in"), "another part"),
        ((416, {}, b""), "416"),
    ],
)
def test_a_wrong_answer_costs_nothing_that_has_arrived(server, tmp_path, answer, cause):
    server.faults = ["cut", answer]
    with pytest.raises(ScratchnetError, match=cause):
        load_dataset("climate-fever")
    assert sum(file.stat().st_size for file in (tmp_path / "data").iterdir()) == 100
    assert load_dataset("climate-fever").split("dev")
    assert server.starts == [0, 100, 100]


def test_a_data_set_is_unpacked_again_when_its_entry_changes(server):
    assert load_dataset("vitaminc").split_names == ["train", "dev", "test"]
    del server.entries["vitaminc"]["files"][0]["take"]["vitaminc/test.jsonl"]
    assert load_dataset("vitaminc").split_names == ["train", "dev"]


def test_a_damaged_file_is_fetched_again_and_a_wrong_one_is_not_kept(server, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "climate-fever.jsonl").write_text("damaged")
    assert load_dataset("climate-fever").split("dev")
    server.entries["snli"]["files"][0]["sha256"] = "0" * 64
    with pytest.raises(ScratchnetError, match="wrong hash"):
        load_dataset("snli")
    assert not list(tmp_path.rglob("snli*"))


def test_offline_the_message_says_where_the_file_goes(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(ScratchnetError, match="can't be fetched") as error:
        load_dataset("climate-fever")
    place = tmp_path / "data" / "climate-fever.jsonl"
    assert str(place) in str(error.value)
    place.write_bytes((SAMPLES / "climate-fever.jsonl").read_bytes())
    assert load_dataset("climate-fever").split("train")


def test_inspect_lists_the_names(cli):
    listed = {row["name"]: row["download"] for row in cli("inspect", "--json").json}
    assert (listed["fever-pairs"], listed["scifact"]) == ("1,751 MB", "3 MB")
    assert "Thorne et al." in cli("inspect").out
