"""Routines in the chat graph, the middleware and the relay."""

import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from conation.testing.chat import FakeChatModel
from conation_langgraph import transcripts_in
from conation_langgraph.looking_ahead import is_early, signs_its_calls
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import says, thread
from tests.langgraph.test_providers import for_anthropic, for_gemini, for_openai
from tests.plugins.procedures import library
from tests.plugins.procedures.library import CONFIG, FUNCTIONS, TRANSCRIPTS


@pytest.fixture
def engine(make_engine):
    engine = make_engine(CONFIG)
    engine.learn(TRANSCRIPTS)
    return engine


@pytest.fixture
def model():
    return FakeChatModel(replies=[library.reply])


def talk(graph, number=100, invoke=lambda graph, *given: graph.invoke(*given)):
    for text in library.says(number):
        messages = invoke(graph, says(text), thread(f"t{number}", f"u{number}"))["messages"]
    return messages


def early(messages):
    return [one.name for one in messages if one.type == "tool" and is_early(one)]


def test_the_model_wakes_with_the_results(with_tools, engine, model, driver):
    messages = talk(with_tools(engine, model, FUNCTIONS), invoke=driver.invoke)
    assert (early(messages), len(model.prompts)) == (["sign_in", "get_member", "get_book"], 3)
    assert [one.text for one in messages] == [one.text for one in library.transcript(100)]


def test_it_learns_from_its_own_turns(with_tools, make_engine, model):
    graph = with_tools(make_engine(CONFIG), model, FUNCTIONS)
    assert [len(early(talk(graph, number))) for number in range(8)][::7] == [0, 3]


def test_a_tool_that_waits_for_a_person_or_ends_the_turn_is_left_to_the_model(with_tools, engine, model):
    graph = with_tools(engine, model, FUNCTIONS, approve=["get_member"])
    assert not is_early(talk(graph)[-1])
    direct = [tool(one, return_direct=one is library.get_member) for one in FUNCTIONS]
    assert "get_member" not in early(talk(with_tools(engine, model, direct), 101))


def test_a_tool_that_other_middleware_reviews_is_left_to_the_model(engine, model):
    middleware = [ConationMiddleware(engine), HumanInTheLoopMiddleware({"get_member": True})]
    messages = talk(create_agent(model, FUNCTIONS, middleware=middleware, checkpointer=InMemorySaver()))
    assert (early(messages), is_early(messages[-1])) == (["sign_in"], False)


def test_an_early_call_that_raises_does_not_end_the_turn(with_tools, engine, model):
    def get_member(member: str):
        """A member's loans."""
        raise KeyError("a secret")

    messages = talk(with_tools(engine, model, [library.sign_in, get_member]))
    assert [one.text for one in messages[-2:]] == [
        "The tool failed with KeyError.",
        "Sorry, our records are down.",
    ]


def test_providers_take_the_transcript(with_tools, engine, model):
    messages = talk(with_tools(engine, model, FUNCTIONS))
    for payload in (for_openai, for_anthropic, for_gemini):
        kinds, ids = zip(*list(payload(model.prompts[1]))[4:10], strict=True)
        assert (kinds, ids[::2]) == (("call", "result") * 3, ids[1::2])
    assert all(re.fullmatch(r"[\w-]{1,40}", one.tool_call_id) for one in messages if one.type == "tool")


def test_gemini_3_gets_a_signature_on_each_early_call(with_tools, engine, model):
    from langchain_google_genai import ChatGoogleGenerativeAI

    talk(with_tools(engine, model, FUNCTIONS))
    gemini = ChatGoogleGenerativeAI(model="gemini-3-flash-preview", api_key="none")
    parts = [
        part for content in gemini._prepare_request(model.prompts[1])["contents"] for part in content.parts
    ]
    last_text = max(at for at, part in enumerate(parts) if part.text)
    assert all(part.thought_signature for part in parts[last_text:] if part.function_call)
    assert sum(bool(part.function_call) for part in parts) == 3


def test_a_model_that_must_sign_its_calls_gets_the_results_as_data(engine):
    class Thinking(FakeChatModel):
        thinking: dict = {"type": "enabled", "budget_tokens": 2000}

    model = Thinking()
    talk(
        create_agent(model, FUNCTIONS, middleware=[ConationMiddleware(engine)], checkpointer=InMemorySaver())
    )
    assert {one.type for one in model.prompts[-1][3:]} == {"human"}
    assert any("day107001" in one.text for one in model.prompts[-1])


def test_which_models_must_sign():
    from langchain_anthropic import ChatAnthropic
    from langchain_google_genai import ChatGoogleGenerativeAI
    from langchain_openai import ChatOpenAI

    claude, budget = (
        ChatAnthropic(model="claude-sonnet-4-5", api_key="none"),
        {"type": "enabled", "budget_tokens": 2000},
    )
    signing = [
        claude.bind(thinking=budget),
        claude.model_copy(update={"thinking": budget}).bind_tools(FUNCTIONS),
    ]
    assert all(map(signs_its_calls, [*signing, ChatOpenAI(model="gemini-3-flash", api_key="none")]))
    names = ("gemini-flash-latest", "gemini-3-flash-preview")
    assert [signs_its_calls(ChatGoogleGenerativeAI(model=one, api_key="none")) for one in names] == [
        True,
        False,
    ]
    assert not any(map(signs_its_calls, [claude, ChatOpenAI(model="gpt-5", api_key="none"), None]))


def test_the_responses_api_gets_no_item_id_that_it_would_look_for(with_tools, engine, model):
    from langchain_openai import ChatOpenAI

    talk(with_tools(engine, model, FUNCTIONS))
    payload = ChatOpenAI(model="gpt-5", api_key="none", use_responses_api=True)._get_request_payload(
        model.prompts[1]
    )
    calls = [item for item in payload["input"] if item.get("type") == "function_call"]
    assert [("id" in call, call["call_id"][:6]) for call in calls] == [(False, "early_")] * 3


def test_it_learns_from_a_plain_agents_checkpoints(make_engine, model):
    plain = create_agent(model, FUNCTIONS, checkpointer=(saver := InMemorySaver()))
    recorded = [talk(plain, number) for number in range(4)]
    assert transcripts_in(saver) == recorded
    assert len(make_engine(CONFIG).learn(transcripts_in(saver))) == 3
