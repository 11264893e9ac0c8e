from pathlib import Path

import pytest

from conation.schemas import generate


@pytest.mark.parametrize(("name", "text"), generate().items(), ids=list(generate()))
def test_schema_is_current(name, text):
    assert (Path(__file__).parents[2] / "schemas" / name).read_text() == text, "Run `make schemas`."
