import bz2
import csv
import gzip
import io
import json
import lzma
import tracemalloc
import unicodedata
import warnings
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import ScratchnetError, ScratchnetWarning, read_claims
from scratchnet.config.data import DataConfig
from scratchnet.data.corpus import Corpus
from scratchnet.data.files import json_stream, reading
from scratchnet.data.files.json_stream import read_json_entries
from scratchnet.data.files.reading import MAX_TEXT

ROWS = [
    ("1", "The café’s roof, they say, is “green”.", "It is green; very.", "SUPPORTS"),
    ("2", 'A "quoted" claim', "Two\nlines", "NOT_ENOUGH_INFO"),
]
HEADER = ("id", "claim", "evidence", "label")


def table(rows=ROWS, header=HEADER, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows([header, *rows])
    return text.getvalue()


def records(rows=ROWS):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def save(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def plain(claims):
    return [(c.id, c.text, *(p.text for p in c.passages), c.label) for c in claims]


SAVED_AS = {
    "clean.csv": table(),
    "bom.csv": table().encode("utf-8-sig"),
    "excel-unicode.txt": table(delimiter="\t").encode("utf-16"),
    "utf16-without-mark.csv": table().encode("utf-16-be"),
    "crlf.csv": table().replace("\n", "\r\n"),
    "old-mac.csv": table().replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + table(delimiter=";"),
    "tabs.tsv": table(delimiter="\t"),
    "blank-rows.csv": table([(), ROWS[0], ("",) * 4, ROWS[1], ()]),
    "title.csv": "Claim,,,\nExported in May, by us\n\n" + table(),
    "headers.CSV": table(header=(" ID", "Claim Text", "EVIDENCE", "Verdict ")),
    "spellings.csv": table()
    .replace("SUPPORTS", "supported")
    .replace("NOT_ENOUGH_INFO", "Not enough info"),
    "nei.csv": table().replace("NOT_ENOUGH_INFO", "NEI"),
    "float-ids.csv": table([(f"{row[0]}.0", *row[1:]) for row in ROWS]),
    "full-width.csv": table().replace("SUPPORTS", "ＳＵＰＰＯＲＴＳ"),
    "list-cell.csv": table([(*row[:2], str([row[2]]), row[3]) for row in ROWS]),
    "packed.csv.gz": gzip.compress(table().encode()),
    "packed.csv.xz": lzma.compress(table().encode()),
    "packed.csv.bz2": bz2.compress(table().encode(), 1),
    "array.json": json.dumps(records(), indent=2),
    "by-id.json": json.dumps({record.pop("id"): record for record in records()}),
    "lines.jsonl": "\n\n".join(map(json.dumps, records())),
    "lines-misnamed.json": "\n".join(map(json.dumps, records())),
    "numeric-ids.jsonl": "\n".join(json.dumps(r | {"id": float(r["id"])}) for r in records()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, name):
    assert plain(read_claims(save(tmp_path, name, SAVED_AS[name]))) == ROWS


def test_windows_1252_is_read_with_a_warning(tmp_path):
    with pytest.warns(ScratchnetWarning, match="read as cp1252"):
        assert plain(read_claims(save(tmp_path, "a.csv", table().encode("cp1252")))) == ROWS


def test_unbalanced_quotes_in_a_raw_tsv_swallow_no_rows(tmp_path):
    path = save(tmp_path, "a.tsv", 'claim\tlabel\n"Ice melts\tx\nSeas rise"\ty\n')
    with pytest.warns(ScratchnetWarning, match="quotes"):
        assert [c.text for c in read_claims(path)] == ['"Ice melts', 'Seas rise"']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Ice melts, slowly.\n\n[Some] seas rise.\n"),
        ("a.csv", "claim\nIce melts, slowly.\n[Some] seas rise.\n"),
        ("a.csv", 'claim\n"Ice melts, slowly."\n[Some] seas rise.\n'),
        ("a.json", '["Ice melts, slowly.", "[Some] seas rise."]'),
    ],
)
def test_bare_claims_are_numbered(tmp_path, name, content):
    claims = read_claims(save(tmp_path, name, content), fields="text")
    assert plain(claims) == [
        ("claim-1", "Ice melts, slowly.", None),
        ("claim-2", "[Some] seas rise.", None),
    ]


def test_a_sentence_is_not_taken_for_a_header(tmp_path):
    lines = [
        "Ice melts.",
        "Evidence, however, is thin.",
        "Claims, like this, count.",
        "In May, too.",
    ]
    path = save(tmp_path, "a.txt", "\n".join(lines))
    assert (
        [text for _, text in Corpus(path)]
        == [c.text for c in read_claims(path, fields="text")]
        == lines
    )


@pytest.mark.parametrize("column", ["evidence", "evidences"])
def test_ids_and_texts_are_told_apart_under_either_name(tmp_path, column):
    def read(*items):
        return read_claims(
            save(tmp_path, "a.json", json.dumps([{"claim": "x", column: items, "label": "a"}]))
        )[0]

    assert (read("e-1", "e-2").evidence, read("e-1").passages) == (("e-1", "e-2"), ())
    assert read("In 2020, the ice was thin").passages[0].text == "In 2020, the ice was thin"


def test_a_rare_numbered_label_is_no_typo(tmp_path):
    rows = [(n, f"claim {n}", "text", f"LABEL_{int(n < 2)}") for n in range(40)]
    assert read_claims(save(tmp_path, "a.csv", table(rows)))[0].label == "LABEL_1"


def test_unusual_columns_are_named_by_the_config(tmp_path):
    path = save(tmp_path, "a.csv", table(header=("Nr", "Aussage", "Beleg", "Urteil")))
    config = DataConfig(
        id_column="nr", claim_column="Aussage", evidence_column="Beleg", label_column="Urteil"
    )
    assert plain(read_claims(path, config)) == ROWS


def test_a_passage_has_one_id_however_it_was_typed(tmp_path):
    texts = ['The café\'s "roof"', "The\u00a0cafe\u0301’s “roof”", "Another roof"]
    claims = read_claims(
        save(tmp_path, "a.csv", table([(n, "x", t, "a") for n, t in enumerate(texts)]))
    )
    assert claims[0].evidence == claims[1].evidence != claims[2].evidence


def test_a_claim_may_repeat_over_rows_with_their_own_labels(tmp_path):
    rows = [("7", "Ice melts", "It does", "Supports"), ("7", "Ice melts", "It can't", "Refutes")]
    claims = read_claims(save(tmp_path, "a.csv", table(rows)))
    assert [(c.id, c.label) for c in claims] == [("7", "SUPPORTS"), ("7#2", "REFUTES")]


@pytest.mark.parametrize(
    "labels",
    [
        ["true", "half-true", "false"],
        ["positive", "neutral"],
        ["supported", "unsupported"],
        ["-1", "0", "1"],
    ],
)
def test_other_label_sets_are_taken_as_they_come(tmp_path, labels):
    rows = [
        (n, f"claim {n}", "text", label) for n, label in enumerate([*labels, labels[0].upper()])
    ]
    assert [c.label for c in read_claims(save(tmp_path, "a.csv", table(rows)))] == [
        *labels,
        labels[0],
    ]


ENTRY = '{"claim_text": "x", "claim_label": "SUPPORTS"}'
WRONG = {
    "duplicate.csv": (table([ROWS[0], ("1", *ROWS[1][1:])]), "line 3: the id 1 is a duplicate"),
    "duplicate.json": (f'{{"c": {ENTRY}, "c": {ENTRY}}}', "the id c is a duplicate"),
    "duplicate-field.jsonl": (
        '{"claim": "a", "claim": "b"}\n{}',
        "line 1: the key 'claim' appears twice",
    ),
    "two-columns.csv": ("claim,Claim,label\na,b,c\n", "two fields are called"),
    "typo.csv": (
        table().replace("NOT_ENOUGH_INFO", "REFUTS"),
        "line 3: .*'REFUTS'.*mistyped REFUTES",
    ),
    "stance.jsonl": (
        '{"claim": "a", "evidence": {"1": [{"label": "YES"}]}}',
        "line 1: .*unknown label YES",
    ),
    "empty-claim.json": ('{"c9": {"claim_text": " "}}', "c9: the claim is empty"),
    "no-claim.csv": ("a,b\n1,2\n", "found a, b.*--data.claim-column"),
    "no-label.csv": (table([ROWS[0][:3]]), "line 2: the claim has no label"),
    "no-field.jsonl": (f'{ENTRY}\n{{"claim_label": "REFUTES"}}', "line 2: no field is called"),
    "extra-cell.csv": ("claim,label\nIce melts, slowly,SUPPORTS\n", "line 2: the row has 3 cells"),
    "open-quote.csv": ('claim,label\n"Ice,SUPPORTS\nSea,REFUTES\n', "line 2: a quote"),
    "cut-off.json": (f'{{"a": {ENTRY},\n"b": {ENTRY[:20]}', "line 2: the JSON is cut off"),
    "unclosed.json": (f'{{"a": {ENTRY}', "cut off"),
    "two-documents.json": (f"[{ENTRY}]\n[{ENTRY}]", "text follows the end"),
    "cut-off.csv.gz": (gzip.compress(table().encode())[:-9], "cut off or damaged"),
    "sheet.csv": (b"PK\x03\x04\x14\x00", "spreadsheet.*Save it as CSV"),
    "pointer.json": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "page.json": ("<!DOCTYPE html><html>", "web page"),
    "empty.json": (" \n", "is empty"),
    "header-only.csv": ("claim,label\n", "holds no claims"),
    "numbers.json": ("[1, 2]", "item 1: expected an object or a text"),
    "long.txt": ("x" * (MAX_TEXT + 1), "line 1: .*over the limit"),
    "deep.json": ('{"a": ' + "[" * 70 + "]" * 70 + "}", "nested more than 64"),
    "deeper.jsonl": ('{"a": ' + "[" * 200_000 + "\n", "nested more than 64"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_file_is_refused_with_its_name_place_and_cause(tmp_path, name):
    content, message = WRONG[name]
    with pytest.raises(ScratchnetError, match=message) as error:
        read_claims(save(tmp_path, name, content), fields="all")
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("name", "start", "filler", "message"),
    [
        ("a.json.gz", b'{"a": "', b"x", "one record is over the limit"),
        ("a.txt.gz", b"", b"x", "one record is over the limit"),
        ("a.txt.gz", b"x", b" " * 1023 + b"\n", "unpacks to over 100 times"),
    ],
    ids=["string", "line", "blank"],
)
def test_a_gigabyte_bomb_is_refused_in_bounded_memory(tmp_path, name, start, filler, message):
    member = gzip.compress(filler * (2**20 // len(filler)))
    path = save(tmp_path, name, gzip.compress(start) + member * 1024)
    tracemalloc.start()
    try:
        with pytest.raises(ScratchnetError, match=message):
            list(Corpus(path))
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"7": "Ice\\nIt melts."}'),
        ("a.jsonl", '{"_id": "7", "title": "Ice", "text": "It melts."}'),
        ("a.jsonl", '{"doc_id": 7, "title": "Ice", "abstract": ["It", "melts."]}'),
        ("a.tsv", "id\ttext\ttitle\n7\tIt melts.\tIce\n"),
    ],
)
def test_corpus_formats(tmp_path, name, content):
    assert list(Corpus(save(tmp_path, name, content))) == [("7", "Ice\nIt melts.")]


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63) + 1, 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(
    st.dictionaries(st.text(), json_values),
    st.integers(16, 40),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_streamed_json_equals_the_standard_parser_at_any_block_size(
    tmp_path, value, block, indent, ascii
):
    path = save(tmp_path, "a.json", json.dumps(value, indent=indent, ensure_ascii=ascii))
    with mock.patch.object(reading, "_BLOCK", block), mock.patch.object(json_stream, "_SMALL", 0):
        assert list(read_json_entries(path)) == list(value.items())


cells = st.text(
    st.characters(exclude_categories=["Cc", "Cs"], include_characters='\n,;"'), min_size=1
)


@given(
    st.lists(cells.map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_a_table(tmp_path, texts, delimiter, encoding):
    content = table(enumerate(texts), ("id", "claim"), delimiter=delimiter, lineterminator="\r\n")
    claims = read_claims(save(tmp_path, "a.csv", content.encode(encoding)), fields="text")
    assert [claim.text for claim in claims] == texts


@given(
    st.sampled_from(sorted(SAVED_AS)),
    st.integers(0, 300),
    st.integers(0, 20),
    st.binary(max_size=6),
)
def test_a_damaged_file_gives_claims_or_a_message_but_never_a_crash(tmp_path, name, at, cut, noise):
    whole = save(tmp_path, name, SAVED_AS[name]).read_bytes()
    path = save(tmp_path, name, whole[:at] + noise + whole[at + cut :])
    with warnings.catch_warnings(action="ignore", category=ScratchnetWarning):
        try:
            claims = read_claims(path, fields="all")
            assert all(claim.id and claim.text and claim.label for claim in claims)
        except ScratchnetError as error:
            assert name in str(error)


def labels_read(tmp_path, labels, header=HEADER):
    rows = [(n, f"claim {n}", "text", label) for n, label in enumerate(labels)]
    return [claim.label for claim in read_claims(save(tmp_path, "a.csv", table(rows, header)))]


@pytest.mark.parametrize(
    "labels",
    [
        ["stance_-1", "stance_0", "stance_1"],
        ["A", "A-", "A+"],
        ["-", "--", "+"],
        ["x-1", "x1"],
        ["1.5", "15"],
    ],
)
@pytest.mark.parametrize("commoner", [1, 30])
def test_a_sign_is_part_of_a_label(tmp_path, labels, commoner):
    labels = labels[:1] * commoner + labels
    assert labels_read(tmp_path, labels) == labels


@pytest.mark.parametrize(
    ("labels", "mark", "expected"),
    [
        (
            ["entailment", "contradiction", "neutral"],
            "-",
            ["SUPPORTS", "REFUTES", "NOT_ENOUGH_INFO"],
        ),
        (["0", "1", "2"], "-1", ["0", "1", "2"]),
    ],
)
@pytest.mark.parametrize("names", [("sentence2", "sentence1"), ("hypothesis", "premise")])
def test_nli_rows_without_a_gold_label_are_counted_and_left_out(
    tmp_path, labels, mark, expected, names
):
    with pytest.warns(ScratchnetWarning, match="2 rows have no gold label"):
        assert (
            labels_read(tmp_path, [mark, *labels, mark], ("id", *names, "gold_label")) == expected
        )
    assert len(read_claims(tmp_path / "a.csv", fields="text")) == 5


def test_the_work_of_reading_labels_grows_with_their_number_and_not_with_its_square(tmp_path):
    with mock.patch("unicodedata.normalize", wraps=unicodedata.normalize) as normalize:
        labels_read(tmp_path, [f"a label for row {n}" for n in range(300)])
    assert normalize.call_count < 20 * 300


@pytest.mark.parametrize("block", [16, 17, 18, 19])
def test_half_an_emoji_reads_the_same_in_a_file_that_is_streamed(tmp_path, block):
    texts = ["cut \ud83d", "\ude00 and 😀 whole", "\\ud83d \ud83d\u00e9"]
    path = save(tmp_path, "a.json", json.dumps(dict(enumerate(texts))))
    expected = ["cut \ufffd", "\ufffd and 😀 whole", "\\ud83d \ufffdé"]
    assert [text for _, text in Corpus(path)] == expected
    with mock.patch.object(reading, "_BLOCK", block), mock.patch.object(json_stream, "_SMALL", 0):
        assert [text for _, text in Corpus(path)] == expected


@pytest.mark.parametrize("name", [name for name in WRONG if name.endswith(".json")])
def test_a_wrong_file_is_refused_when_it_is_streamed_too(tmp_path, name):
    with mock.patch.object(json_stream, "_SMALL", 0), pytest.raises(ScratchnetError, match=name):
        read_claims(save(tmp_path, name, WRONG[name][0]))
