import orjson
import pytest

from streams.translate.datahub.restli import proposal_of_restli

PATCH = '{"arrayPrimaryKeys":{"tags":["attribution␟source"]},"note":"café"}'


def record(urn="urn:li:tag:x", value="{}"):
    aspect = {"value": value, "contentType": "application/json"}
    return {
        "entityType": "tag",
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": "status",
        "aspect": aspect,
    }


@pytest.mark.parametrize(
    "sent",
    [PATCH, PATCH.encode().decode("latin-1"), PATCH.replace("é", r"\u00e9")],
    ids=["as text", "one character a byte", "escaped"],
)
def test_an_aspect_reads_the_same_however_a_client_encoded_it(sent):
    assert orjson.loads(proposal_of_restli(record(value=sent)).payload) == orjson.loads(PATCH)


def test_latin_1_text_that_is_not_utf_8_is_kept():
    assert proposal_of_restli(record(value='"café"')).payload == '"café"'.encode()


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (r"caf\u00e9e", "cafée"),
        (r"\u8868\u2019a", "表’a"),
        (r"\u1f600", "😀"),
        (r"dir\u0041\ud800", r"dir\u0041\ud800"),
    ],
)
def test_the_python_emitters_second_escaping_is_undone(sent, meant):
    proposal = record(urn=f"urn:li:tag:{sent}")
    assert proposal_of_restli(proposal, escaped_twice=True).urn == f"urn:li:tag:{meant}"
    assert proposal_of_restli(proposal).urn == f"urn:li:tag:{sent}"
