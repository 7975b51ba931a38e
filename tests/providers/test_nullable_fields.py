"""The words and the schema of a field that may be null agree."""

import jsonschema
import pytest

from ai.tools.schemas import inline, reduce


@pytest.mark.parametrize(
    ("field", "nullable"),
    [
        ({"type": "integer"}, False),
        ({"type": "integer", "nullable": True}, True),
        ({"type": ["integer", "null"]}, True),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, True),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}, {"type": "null"}]}, True),
    ],
)
def test_the_schema_takes_null_exactly_where_the_words_say_so(field, nullable):
    shown = reduce(inline({}, field))
    fits = jsonschema.Draft202012Validator(shown).is_valid
    assert (fits(None), "May be null" in shown.get("description", "")) == (nullable, nullable)
    assert fits(1) and not fits([])
