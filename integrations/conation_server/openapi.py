"""The OpenAPI file: `python -m conation_server.openapi [FILE]`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from conation_server.app import Api


def generate() -> str:
    return json.dumps(Api().openapi(), indent=2) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else "schemas/openapi.json").write_text(generate(), encoding="utf-8")
