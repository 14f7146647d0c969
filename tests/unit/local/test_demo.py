import json
import re

from streams.local import demo
from streams.model.validation.validator import canonical_json, validate

RECORDS = [it for load in demo.loads(lambda urn: False) for it in load]


def test_every_demo_aspect_is_valid_and_has_no_misspelt_field(model):
    for record in RECORDS:
        aspect = model.find_entity(record["entityType"]).aspect(record["aspectName"])
        checked = validate(model, aspect, record["aspect"]["json"])
        assert not checked.unknown_fields, canonical_json(record)


def test_the_demo_defines_everything_that_it_refers_to():
    urns = set(re.findall(r'"(urn:li:[^"]+)"', json.dumps(RECORDS)))
    built_in = ("urn:li:dataPlatform:", "urn:li:corpuser:datahub", "urn:li:schemaField:")
    assert {urn for urn in urns if not urn.startswith(built_in)} == {each["entityUrn"] for each in RECORDS}
