import pytest

from conation import Config, Engine
from conation.errors import ConfigError, UnavailableError
from tests.framework.support import BARE, WHO


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cost: {wrong: 1}", "unknown key 'cost'. Did you mean 'costs'"),
        ("costs: {wrong: -1}", r"costs\.wrong: got -1\. Input should be greater"),
        ("costs: {wrong: .nan}", r"costs\.wrong: got"),
        ("limits: 3", "limits: got 3. Input should be a mapping"),
        ("goals: {file: nope.csv}", r"goals\.file: .*nope\.csv does not exist"),
        ("goals: {items: [{answer: hi}]}", r"goals\.items\.0\.name: this key is required"),
        ("soul: {guardrails: [{rule: x, patterns: ['(']}]}", r"patterns\.0: got '\('"),
        ("- a list", "Input should be a mapping"),
    ],
)
def test_a_bad_file_names_the_field(tmp_path, text, message):
    (tmp_path / "agent.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        Config.from_file(tmp_path / "agent.yaml")


@pytest.mark.parametrize("text", ["", "soul:\ngoals:\nknowledge:\n"])
def test_every_key_is_optional_and_the_database_lies_beside_the_file(tmp_path, text, embedder):
    (tmp_path / "agent.yaml").write_text(text)
    with Engine.from_file(tmp_path / "agent.yaml", embedder=embedder) as engine:
        assert engine.decide("Write me a haiku", **WHO).policy.action == "answer"
    assert (tmp_path / "conation.db").exists()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("conation.db", "not a URL"),
        ("mysql://x/y", "not supported"),
        ("sqlite:///no/such/x.db", "does not exist"),
    ],
)
def test_a_bad_database_is_named(url, message):
    with pytest.raises(ConfigError, match=f"database: .*{message}"):
        Engine({"database": url})


def test_a_model_that_cannot_be_had_is_a_clear_error(tmp_path):
    config = {"database": "sqlite://", "plugins": BARE, "embedder": {"model": str(tmp_path)}}
    with Engine(config) as engine, pytest.raises(UnavailableError, match=r"embedder\.model: cannot load"):
        engine.decide("hello", **WHO)
