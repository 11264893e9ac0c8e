"""With `language: spanish` and a multilingual embedder, an agent holds whole conversations in Spanish."""

from pathlib import Path

import pytest

from conation import Config, Engine
from conation.evaluation import play_scripts, read_scripts
from conation.replies import stock_reply
from tests.installs.multilingual import MultilingualEmbeddings

VET = {
    "book": (
        "pedir una cita",
        "quiero pedir cita|necesito que vean a mi perro|reservar una consulta|¿tienen hora mañana?",
    ),
    "cancel": ("anular una cita", "quiero cancelar mi cita|anula la consulta|no podré ir a la cita"),
    "move": ("cambiar una cita", "quiero cambiar mi cita|pasar la consulta a otro día|¿puedo mover la cita?"),
    "prescription": (
        "renovar una receta",
        "renovar la receta|se acabó la medicina de mi gato|necesito más pastillas",
    ),
    "billing": ("una factura", "me han cobrado de más|necesito la factura|hay un cargo duplicado"),
    "hours": ("el horario", "¿a qué hora abren?|horario de la clínica|¿abren los domingos?"),
}


@pytest.fixture(scope="module")
def engine():
    goals = [
        {
            "name": name,
            "title": title,
            "examples": examples.split("|"),
            "stakes": 3 if name == "cancel" else 1,
        }
        for name, (title, examples) in VET.items()
    ]
    config = Config(language="spanish", goals=goals, database="sqlite://", learning=False)
    with Engine(config, embedder=MultilingualEmbeddings()) as engine:
        yield engine


def test_the_scripted_conversations_hold(engine):
    turns = play_scripts(engine, read_scripts(Path(__file__).with_name("spanish.yaml")))
    assert [(one.turn.user, one.got) for one in turns if not one.passed] == []


@pytest.mark.parametrize("pick", ["la segunda, por favor", "lo de cambiar"])
def test_a_menu_is_put_and_picked_in_spanish(engine, pick):
    menu = engine.settle(engine.decide("es por mi cita", session=pick, user=pick))
    assert stock_reply(engine.config, menu).startswith("¿A cuál de estas opciones te refieres?\n1. ")
    picked = engine.settle(engine.decide(pick, session=pick, user=pick))
    assert picked.policy.goal == (menu.policy.options[1] if "segunda" in pick else "move")
