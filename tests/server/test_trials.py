"""Trials over HTTP."""

from pathlib import Path

import pytest

from conation.plugin import Guidance, Plugin, hookimpl
from tests.server.support import AGENT, open_question

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def play(http, *moves, id="t"):
    return http.post("/v1/trial", json={"id": id, "moves": moves})


def test_any_worker_can_carry_a_trial_on(make_http):
    one, other = make_http(AGENT), make_http(AGENT)
    asked = open_question(one.app.state.engine, session="probe", user="probe", commit=False)
    moves = [{"text": asked.message}, {"option": asked.policy.options[0]}]
    (opening, *_) = play(one, moves[0]).json()["entries"]
    assert "was not offered" in play(one, moves[0], {"option": "absent"}).json()["message"]
    continued, replayed = (play(http, *moves).json()["entries"] for http in (one, other))
    assert continued[0]["decision"]["id"] == opening["decision"]["id"]
    assert continued[-1]["decision"]["policy"]["goal"] == asked.policy.options[0]
    assert [entry["stock_reply"] for entry in continued] == [entry["stock_reply"] for entry in replayed]
    assert one.app.state.engine.history() == []


def test_a_models_reply_keeps_the_task(make_http):
    moves = [{"text": "I lost my card"}, {"text": "4821", "last_reply": "What are its last four digits?"}]
    first, *_, last = play(make_http(AGENT), *moves).json()["entries"]
    assert first["report"]["reply"] == moves[1]["last_reply"]
    assert last["decision"]["policy"]["goal"] == "lost_card"


def test_plugins_from_code_take_part_if_they_can_be_made_again(make_http, make_engine):
    class Plain(Plugin):
        name = "plain"

        @hookimpl
        def guide(self):
            return Guidance(instructions=[self.name])

    class Wired(Plain):
        name = "wired"

        def __init__(self, client):
            self.client = client

    engine = make_engine({"plugins": {"wired": True}}, plugins=[Plain, Wired(client=object())])
    played = play(make_http(engine=engine), {"text": "hello"}).json()
    assert (played["left_out"], played["entries"][-1]["decision"]["guidance"]["instructions"]) == (
        ["wired"],
        ["plain"],
    )


def test_a_forgotten_users_lessons_leave_the_trials(make_http):
    http, text = make_http(AGENT), "the plastic thingy has vanished into thin air"
    engine, trials = http.app.state.engine, http.app.state.desk.trials

    def belief(id):
        (first, *_) = play(http, {"text": text}, id=id).json()["entries"]
        return first["decision"]["beliefs"]["goals"].get("close_account", 0)

    assert belief("before") < 0.1
    for forget in (lambda: engine.forget(user="u"), lambda: http.post("/v1/forget", json={"user": "u"})):
        http.post(
            "/v1/label", json={"id": engine.decide(text, session="s", user="u").id, "goal": "close_account"}
        )
        assert belief("taught") > 0.3
        scratch = Path(trials._scratch.store.database.url.database)
        forget()
        assert belief("forgotten") < 0.1
        assert not scratch.exists()
