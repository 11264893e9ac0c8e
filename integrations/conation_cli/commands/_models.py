"""The options that name a chat model or a judge."""

import os
import runpy
from typing import Annotated, Any

import typer

Judge = Annotated[
    str | None,
    typer.Option(
        envvar="CONATION_JUDGE",
        help="Whom to consult on a doubtful request: a chat model as provider:name, or file.py:function.",
    ),
]
JudgeUrl = Annotated[
    str | None, typer.Option(envvar="CONATION_JUDGE_URL", help="The judge's address, for a local server.")
]


def chat_model(name: str, base_url: str | None, option: str = "--model") -> Any:
    from conation.errors import InputError, import_extra

    options = {}
    if base_url:  # a local server speaks OpenAI's protocol, and needs no key
        options = {"base_url": base_url, "api_key": os.environ.get("OPENAI_API_KEY", "none")}
        name = name if name.startswith(("openai:", "ollama:")) else f"openai:{name}"
    models = import_extra("langchain.chat_models", "agents")
    try:
        return models.init_chat_model(name, **options)
    except Exception as error:  # each provider has errors of its own
        raise InputError(f"{option}: cannot use {name!r}. {error}") from error


def load_judge(name: str | None, base_url: str | None) -> Any:
    """What to pass as an engine's `judge=`."""
    from conation.errors import InputError

    if name is None:
        if base_url:
            raise InputError(f"--judge-url: got {base_url!r}, but no judge. Name its model with --judge.")
        return None
    file, _, function = name.rpartition(":")
    if not (file.endswith(".py") or name.endswith(".py")):
        return chat_model(name, base_url, "--judge")
    if not file.endswith(".py") or (judge := runpy.run_path(file).get(function)) is None:
        raise InputError(
            f"--judge: got {name!r}. Name a function that the file defines, as file.py:function."
        )
    return judge
