"""JSON Schema for the config, the state and the decision: `python -m conation.schemas FOLDER`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from conation.config import Config
from conation.decision import Decision
from conation.state import ConversationState


def generate() -> dict[str, str]:
    """Each schema's file name and text."""
    schemas = {
        "config": Config.model_json_schema(),
        "state": ConversationState.model_json_schema(mode="serialization"),
        "decision": Decision.model_json_schema(mode="serialization"),
    }
    return {f"{name}.schema.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in generate().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
