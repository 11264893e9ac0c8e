from datetime import UTC, datetime
from functools import partial

import httpx
import pytest

from conation import ToolCall, ToolUse
from conation.errors import InputError, NotFoundError, OwnershipError, UnavailableError
from conation.testing import FakeClock
from conation_server import Client, ServerSettings, client, create_app
from conation_server.problems import UnknownKeyError
from tests.server.support import AGENT, KEYS, open_question, secret, serving

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
WHO = {"session": "s", "user": "u"}


async def test_the_client_mirrors_the_engine(make_engine):
    engine = make_engine(AGENT)
    with serving(create_app(engine, ServerSettings(keys=KEYS))) as url:
        async with Client(url, api_key=secret("acme")) as api:
            inward = await api.decide("my card never came", **WHO, affect={"load": 0.95}, key="é 1")
            assert inward == engine.lookup(inward.id, tenant="acme") == await api.lookup(inward.id)
            final = await api.settle(inward)
            assert (await api.perform(inward)).parent == inward.id
            await api.report(final, reply="Soon.", tools=["track", ToolUse(name="mail")], refusals=1)
            await api.feedback(final.id, success=True)
            (logged,) = await api.history(session="s", last=1)
            assert (logged.report.refusals, logged.feedback.success) == (1, True)
            open_question(engine, session="s2", user="u", tenant="acme")
            assert (await api.choose(None, session="s2", user="u")).trigger == "choice"
            assert await api.review(ToolCall(name="track")) is None
            who = {"session": "s3", "user": "u"}
            assert (await api.decide("bake me a cake", **who, defer=True, settle=True)).policy.about == "open"
            assert (await api.hold(**who)).handover.reason == "transferred"
            assert (await api.decide("my card never came", **who)).policy.action == "handoff"

            memory = await api.remember("I live in Leeds", user="u2", at=datetime(2020, 1, 1))
            assert [found.id for found in await api.recall("where do I live?", user="u2")] == [memory.id]
            await api.forget(user="u2")
            assert (await api.export(user="u2"))["records"] == []
            assert all(decision.idle for decision in await api.tick())
            assert await api.prune(before=datetime.now(UTC)) >= 4
            assert (await api.call("agent"))["tenant"] == "acme"

            with pytest.raises(NotFoundError, match="no decision"):
                await api.lookup(final.id)
            with pytest.raises(OwnershipError):
                await api.decide("hello", session="s", user="other")
            with pytest.raises(InputError, match="k: got 0"):
                await api.recall("x", user="u", k=0)
        async with Client(url) as api:
            with pytest.raises(UnknownKeyError):
                await api.forget(user="u")


async def test_a_dialogue_goes_as_it_does_on_the_bare_engine(make_engine):
    async def converse(decide, release):
        replies = [await decide("I lost my card. Also, please close my account.")]
        replies.append(await decide("4821", last_reply="What are its last four digits?"))
        replies += [await decide("I want to talk to a human being"), await decide("when will my card arrive")]
        await release(**WHO)
        replies.append(await decide("when will my card arrive"))
        return [(reply.policy, reply.guidance.pending, reply.handover, reply.reading) for reply in replies]

    async def on_the_engine(text, **options):
        return await engine.asettle(await engine.adecide(text, **WHO, **options))

    engine = make_engine({**AGENT, "hold_after_handoff": True, "learning": False}, clock=FakeClock())
    async with Client(tenant="acme", transport=httpx.ASGITransport(create_app(engine))) as api:
        served = await converse(partial(api.decide, **WHO, settle=True), api.release)
        with pytest.raises(NotFoundError):
            await api.release(session="absent", user="u")
    assert served == await converse(on_the_engine, engine.arelease)
    assert [policy.goal or policy.about for policy, *_ in served] == ["lost_card"] * 2 + ["person"] * 2 + [
        "card_arrival"
    ]
    assert (served[0][1], served[2][2].reason) == (["close_account"], "person")


class Lossy(httpx.ASGITransport):
    """Delivers every request, and loses the first answers."""

    def __init__(self, app, losses):
        super().__init__(app)
        self.losses = losses

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        self.losses -= 1
        if self.losses == 0:
            return httpx.Response(502, text="<h1>Bad gateway</h1>")
        if self.losses > 0:
            raise httpx.ReadError("reset")
        return response


async def test_a_lost_answer_is_asked_for_again_and_counts_once(make_engine, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0)
    engine = make_engine()
    transport = Lossy(create_app(engine), losses=3)
    async with Client(tenant="acme", transport=transport) as api:
        decision = await api.decide("hello", **WHO)
        assert [entry.decision for entry in engine.history(tenant="acme")] == [decision]
        transport.losses = 10
        with pytest.raises(UnavailableError, match="did not answer"):
            await api.remember("I live in Leeds", user="u2")
    assert len(engine.recall("Leeds", user="u2", tenant="acme")) == 1


async def test_a_call_is_held_and_then_runs_once(make_engine):
    engine = make_engine({"tools": [{"name": "pay", "confirm": "Pay {amount}?"}], "defer": True})
    pay = ToolCall(name="pay", arguments={"amount": 5})
    with serving(create_app(engine, ServerSettings(keys=KEYS))) as url:
        async with Client(url, api_key=secret("acme", "app")) as api:
            held = await api.gate(await api.decide("Pay my bill", **WHO, settle=True), [pay])
            assert (held.verdicts[0].outcome, held.decision.policy.text) == ("held", "Pay 5?")
            agreed = await api.choose("yes", **WHO, settle=True)
            assert (await api.gate(agreed, [pay])).verdicts[0].outcome == "run"
            await api.ran(agreed, pay, result="Paid.")
            assert (await api.gate(agreed, [pay])).verdicts[0].result == "Paid."
