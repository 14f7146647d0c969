import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.errors import BadRequest, Cause, Refusal
from streams.service.files.sources import Source, find_sources
from streams.translate.files.json_records import MalformedText, split_records

RECORDS = [{"name": "café 📈", "n": 1}, {"name": 'a "b" ] } \\', "list": [1.5, None, True]}, {"name": "c"}]
ARRAY = json.dumps(RECORDS, indent=4, ensure_ascii=False)
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
LIMIT = 20_000


def split(text, size=7):
    return split_records((text[at : at + size] for at in range(0, len(text), size)), LIMIT)


def until_fault(records):
    values = []
    with pytest.raises(MalformedText) as fault:
        for record in records:
            values.append(record.value)
    return values, str(fault.value)


def read(tmp_path, data, name="input.json"):
    (tmp_path / name).write_bytes(data)
    return Source(tmp_path / name).records(LIMIT)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \n\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_how_a_file_was_saved_changes_nothing(tmp_path, encoding, newline, compress):
    for text in (ARRAY, LINES):
        data = compress(f"\n{text}\n".replace("\n", newline).encode(encoding))
        assert [record.value for record in read(tmp_path, data)] == RECORDS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps(RECORDS[0], indent=2), RECORDS[:1]),
        ("".join(json.dumps(record, indent=0) for record in RECORDS), RECORDS),
        (f"{ARRAY}\n\ufeff{ARRAY}", RECORDS * 2),
        (ARRAY.removesuffix("\n]") + ",\n]", RECORDS),
        ("[ ]", []),
    ],
)
def test_single_objects_and_joined_files_are_read(text, expected):
    assert [record.value for record in split(text)] == expected


def test_records_know_their_line():
    assert [record.line for record in split('[\n{"a":\n1},\n\n{"b": 2}, {}]')] == [2, 5, 5]


@pytest.mark.parametrize("frame", ['[{{"a": 1}}, {}, {{"b": 2}}]', '{{"a": 1}}\n{}\n{{"b": 2}}\n'])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        pytest.param('{"x": NaN}', "NaN is not a JSON number", id="nan"),
        pytest.param('{"x": -Infinity}', "-Infinity is not a JSON number", id="infinity"),
        pytest.param('{"x": 1e999}', "limit of 1.8e308", id="float"),
        pytest.param('{"x": ' + "9" * 30 + "}", "limit of 64 bits", id="integer"),
        pytest.param('{"x": ' + "9" * 5000 + "}", "limit of 64 bits", id="long integer"),
        pytest.param('{"x": "\\ud800"}', "lone surrogate", id="surrogate"),
        pytest.param('{"x": ' + "[" * 300 + "]" * 300 + "}", "limit is 100 levels", id="deep"),
        pytest.param('{"x": ' + "[" * 9000 + "]" * 9000 + "}", "limit is 100 levels", id="very deep"),
        pytest.param('{"x": "' + '\\"}] \\\\' * 9000 + '"}', "limit of 20,000 characters", id="long"),
    ],
)
def test_an_unusable_record_fails_alone(frame, bad, reason):
    for size in (101, 1_000_000):
        first, refusal, last = (record.value for record in split(frame.format(bad), size))
        assert (first, last) == ({"a": 1}, {"b": 2})
        assert reason in refusal.reason


def test_bytes_that_are_not_utf8_fail_only_their_record(tmp_path):
    refusal, good = read(tmp_path, '[{"a": "café"}, {"b": 2}]'.encode("cp1252"))
    assert "not UTF-8" in refusal.value.reason
    assert good.value == {"b": 2}


@pytest.mark.parametrize("broken", ['{"x": ', '{"x": "open', "some text", '{"x": 1,}'])
def test_a_broken_line_costs_only_itself(broken):
    first, bad, *rest = split(f'{{"a": 1}}\n{broken}\n{{"b": 2}}\n{{"c": 3}}\n')
    assert (bad.line, bad.value.cause) == (2, Cause.UNDECODABLE)
    assert [first.value, *(record.value for record in rest)] == [{"a": 1}, {"b": 2}, {"c": 3}]


def test_a_malformed_array_gives_the_line_and_column():
    values, message = until_fault(split('[\n  {"a": 1},\n  {"b": 2 "c": 3},\n  {"d": 4}\n]'))
    assert values == [{"a": 1}]
    assert message == "not valid JSON at line 3, column 11: expecting ',' delimiter"


def test_an_array_cut_anywhere_gives_its_whole_records_and_says_where_it_ends():
    text = json.dumps(RECORDS)
    ends = [text.index(json.dumps(record)) + len(json.dumps(record)) for record in RECORDS]
    for length in range(1, len(text)):
        values, message = until_fault(split(text[:length]))
        assert values == [record for record, end in zip(RECORDS, ends, strict=True) if end <= length]
        assert message.startswith(f"cut off at line 1, column {length + 1}, ")


def test_gzip_cut_between_records_is_not_taken_for_whole(tmp_path):
    values, message = until_fault(read(tmp_path, gzip.compress(LINES.encode())[:-8]))
    assert values == RECORDS
    assert "gzip data is cut off" in message


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf\r\n", gzip.compress(b"", mtime=0)])
def test_an_empty_file_is_not_taken_for_a_good_one(tmp_path, data):
    assert until_fault(read(tmp_path, data)) == ([], "it is empty")


@pytest.mark.parametrize(
    ("text", "hint"),
    [("// note\n[]", "no comments"), ('[{"a": 1,}]', "remove the comma"), ("[{'a': 1}]", "double quotes")],
)
def test_a_common_slip_is_named(text, hint):
    assert hint in until_fault(split(text))[1]


def test_a_folder_stands_for_its_json_files_in_order(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("c.JSON", "b/x.jsonl.gz", "a.ndjson", "._a.json", "notes.txt"):
        (tmp_path / name).touch()
    names = [source.name for source in find_sources([tmp_path])]
    assert names == [str(tmp_path / name) for name in ("a.ndjson", "b/x.jsonl.gz", "c.JSON")]


def test_a_missing_file_or_an_empty_folder_is_named(tmp_path):
    with pytest.raises(BadRequest, match=r"gone\.json: No such file"):
        find_sources([tmp_path / "gone.json"])
    with pytest.raises(BadRequest, match="no file in this folder"):
        find_sources([tmp_path])


def outcome(text, size):
    seen = []
    try:
        for line, value in split(text, size):
            seen.append((line, value.reason if isinstance(value, Refusal) else value))
    except MalformedText as error:
        seen.append(str(error))
    return seen


PIECES = [*'[]{},: \n"\\', '{"a":', '"b"', "-1.5e3", "12", "true", "NaN", "\\u00e9", '{"c": [null]}']


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 9))
def test_any_text_reads_the_same_however_it_arrives(text, size):
    assert outcome(text, size) == outcome(text, 10_000)
