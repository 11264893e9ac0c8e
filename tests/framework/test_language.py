"""`language:` names a folder or a shipped language, and a faulty folder is refused by name."""

import shutil

import pytest

from conation import Config, Engine
from conation.config.language import SHIPPED
from conation.errors import ConfigError
from conation.reading.language import ENGLISH, Language
from conation.replies import stock_reply
from conation_plugins.goals.questions.picks import PickReader
from conation_plugins.goals.wording import Wording

SPANISH = SHIPPED["spanish"]
GOALS = [{"name": "parcel", "title": "localizar un paquete", "examples": ["dónde está mi paquete"]}]


def test_spanish_has_every_kind_of_sentence_and_every_stock_reply():
    kinds = [{file.relative_to(folder) for file in folder.glob("*/*.txt")} for folder in (SPANISH, ENGLISH)]
    assert kinds[0] == kinds[1]
    spanish, english = Config(language="spanish"), Config()
    assert set(spanish.replies).isdisjoint(english.replies)
    assert set(spanish.goals.small_talk).isdisjoint(english.goals.small_talk)


def test_an_agent_starts_in_spanish():
    with Engine(Config(language="spanish", goals=GOALS, database="sqlite://")) as engine:
        said = [
            stock_reply(engine.config, engine.settle(engine.decide(text, session=text, user="ana")))
            for text in ("dónde está mi paquete", "quiero hablar con una persona")
        ]
    assert said == [
        "Entiendo que se trata de esto: localizar un paquete.",
        "Por supuesto. Te paso con una persona.",
    ]


def test_the_config_s_own_sentences_come_first():
    config = Config(
        language="spanish", replies={"handoff": "Llámanos."}, goals={"small_talk": {"thanks": "¡Ea!"}}
    )
    assert (config.goals.small_talk.thanks, config.goals.small_talk.farewell) == ("¡Ea!", "¡Hasta pronto!")
    with Engine(config.model_copy(update={"database": "sqlite://"})) as engine:
        decision = engine.decide("quiero hablar con una persona", session="s", user="ana")
    assert (decision.policy.about, stock_reply(config, decision)) == ("person", "Llámanos.")


def test_a_folder_of_the_agent_s_own_comes_before_a_shipped_one(tmp_path):
    (tmp_path / "spanish").mkdir()
    assert Config.from_mapping({"language": "spanish"}, tmp_path).language == tmp_path / "spanish"


@pytest.mark.parametrize(
    ("text", "kind", "place"),
    [
        ("La segunda, por favor", "pick", 1),
        ("la última", "pick", 1),
        ("lo del paquete", "pick", 0),
        ("no, la primera", "pick", 0),
        ("no es la primera", "not", 0),
        ("las dos", "every", None),
        ("Ninguna de las dos.", "none", None),
        ("no lo sé", "unsure", None),
        ("no puedo entrar en mi cuenta", "other", None),
    ],
)
def test_a_menu_is_picked_in_spanish(text, kind, place):
    picks = PickReader(Language(SPANISH).load("wording.yaml", Wording))
    assert picks.read(text, [["localizar un paquete"], ["devolver un artículo"]])[:2] == (kind, place)


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("messages/persona.txt", "agente", r"persona\.txt would not be read.*person\.txt"),
        ("affect.yml", "", r"affect\.yml would not be read\. Rename it to affect\.yaml"),
        ("messages/person.txt", "# Por traducir\n", r"person\.txt has no sentences"),
        ("wording.yaml", "", r"wording\.yaml has no keys"),
        ("wording.yaml", "picks: 3", r"picks: got 3"),
        ("wording.yaml", "negation: '(no'", r"negation: got .*regular expression"),
        ("stock.yaml", "replies: {menu: Elige}", r"stock\.yaml: replies: menu is 'Elige'"),
        ("stance.tsv", "stance\tsentence\nrequests\tciérrala\n", r"stance\.tsv has no sentence that negates"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, name, text, error):
    folder = shutil.copytree(SPANISH, tmp_path / "es")
    (folder / name).write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=error):
        Engine(
            Config.from_mapping({"language": "es", "goals": GOALS, "database": "sqlite://"}, folder.parent)
        )


def test_an_unknown_language_is_refused():
    with pytest.raises(ConfigError, match=r"language: .*klingon is not a folder.*english, spanish"):
        Config.from_mapping({"language": "klingon"})
