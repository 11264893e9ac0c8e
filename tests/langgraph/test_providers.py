"""The payloads that the real OpenAI, Anthropic and Gemini classes build from our prompts. Nothing is sent."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.tools import tool
from langgraph.graph import MessagesState, StateGraph

from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay, chat_graph
from tests.langgraph.support import LOST, NO_REFUNDS, RecordingModel, calls, says, thread


def for_openai(prompt):
    from langchain_openai import ChatOpenAI

    for message in ChatOpenAI(model="gpt-4o", api_key="none")._get_request_payload(prompt)["messages"]:
        if message["role"] == "tool":
            yield "result", message["tool_call_id"]
        elif called := message.get("tool_calls"):
            yield from (("call", call["id"]) for call in called)
        else:
            yield from words(message["role"], message["content"])


def for_anthropic(prompt):
    from langchain_anthropic import ChatAnthropic

    payload = ChatAnthropic(model="claude-sonnet-4-5", api_key="none")._get_request_payload(prompt)
    yield "system", payload["system"]
    for message in payload["messages"]:
        yield from words(message["role"], message["content"])


def for_gemini(prompt):
    from langchain_google_genai import ChatGoogleGenerativeAI

    request = ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="none")._prepare_request(prompt)
    yield "system", request["config"].system_instruction.parts[0].text
    for content in request["contents"]:
        assert content.parts
        for part in content.parts:
            if part.function_call or part.function_response:
                yield (
                    "call" if part.function_call else "result",
                    (part.function_call or part.function_response).name,
                )
            else:
                yield content.role, part.text


def words(role, content):
    for block in content if content and isinstance(content, list) else [{"type": "text", "text": content}]:
        kind = {"tool_use": "call", "tool_result": "result"}.get(block["type"], role)
        yield kind, block.get("text") or block.get("id") or block.get("tool_use_id")


@pytest.fixture(params=[for_openai, for_anthropic, for_gemini])
def accepted(request):
    """Checks a prompt's payload by the providers' rules, and returns its parts before the guidance."""

    def check(prompt):
        parts, waiting = list(request.param(prompt)), []
        assert [kind == "system" for kind, _ in parts] == [True] + [False] * (len(parts) - 1)
        for kind, value in parts:
            assert str(value or "").strip()
            if kind == "call":
                waiting.append(value)
            elif kind == "result":
                waiting.remove(value)
            else:
                assert waiting == []
        assert (waiting, parts[-1][0] in ("user", "result")) == ([], True)
        assert (parts[-1][0], parts[-1][1][:10]) == ("user", "<guidance>")
        return parts[:-1]

    return check


MALFORMED = AIMessage("", invalid_tool_calls=[invalid_tool_call(name="freeze", args="{card", id="bad")])
TRANSCRIPTS = {
    "an empty message": [HumanMessage(""), AIMessage("Please type something.")],
    "a blank block": [HumanMessage([{"type": "text", "text": " "}]), AIMessage("Please type something.")],
    "an empty reply": [HumanMessage("Hello"), AIMessage("")],
    "a call without a result": [HumanMessage(LOST), calls("freeze")],
    "one result of two": [
        HumanMessage(LOST),
        calls("look_up", "freeze"),
        ToolMessage("Active.", name="look_up", tool_call_id="call-look_up"),
    ],
    "a result without its call": [ToolMessage("Active.", tool_call_id="trimmed"), AIMessage("It is active.")],
    "a malformed call": [HumanMessage(LOST), MALFORMED],
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_an_untidy_transcript_makes_a_payload_that_providers_take(build, engine, model, accepted, name):
    build(engine, model).invoke({"messages": [*TRANSCRIPTS[name], HumanMessage(LOST)]}, thread())
    assert accepted(model.prompts[0])[-1] == ("user", LOST)


def test_a_system_message_in_mid_conversation_joins_the_first(build, engine, model, accepted):
    messages = [HumanMessage("Hello"), AIMessage("Hello."), SystemMessage("Be brief."), HumanMessage(LOST)]
    build(engine, model).invoke({"messages": messages}, thread())
    assert "Be brief." in accepted(model.prompts[0])[0][1]


def test_a_message_in_place_of_an_approval(with_tools, engine, accepted):
    def freeze():
        """Freeze the card."""
        pytest.fail("The tool ran unapproved.")

    model = FakeChatModel(replies=[calls("freeze"), "Done."])
    graph = with_tools(engine, model, [freeze], approve=["freeze"])
    assert "__interrupt__" in graph.invoke(says(LOST), thread())
    assert graph.invoke(says(LOST), thread())["messages"][-1].text == "Done."
    assert [kind for kind, _ in accepted(model.prompts[-1])] == ["system", "user", "call", "result", "user"]


def test_the_chat_graph_has_a_malformed_call_made_again(engine, accepted, driver):
    def freeze():
        """Freeze the card."""
        return "Frozen."

    model = FakeChatModel(replies=[MALFORMED, calls("freeze"), "Done."])
    state = driver.invoke(chat_graph(engine, model, [freeze]), says(LOST))
    assert [message.text for message in state["messages"][-2:]] == ["Frozen.", "Done."]
    assert [kind for kind, _ in accepted(model.prompts[-1])][2:] == ["call", "result"] * 2


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (AIMessage("", additional_kwargs={"refusal": "I won't."}), "I won't."),
        (AIMessage([{"type": "refusal", "refusal": "I won't."}]), "I won't."),
        (AIMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}]), None),
    ],
)
def test_a_providers_refusal_or_image_is_the_reply(engine, reply, shown):
    state = chat_graph(engine, FakeChatModel(replies=[reply])).invoke(says(LOST))
    assert state["messages"][-1].content == (shown or reply.content)


def test_a_direct_tools_result_is_the_chat_graphs_reply(engine, driver):
    @tool(return_direct=True)
    def freeze():
        """Freeze the card."""
        return "Your card is frozen."

    model = FakeChatModel(replies=[calls("freeze")])
    reply = driver.say(chat_graph(engine, model, [freeze]), LOST)
    assert (reply.type, reply.text, len(model.prompts)) == ("ai", "Your card is frozen.", 1)
    assert engine.history()[0].report.reply == reply.text


def test_a_providers_own_tool_is_bound_and_left_to_it(engine):
    model = RecordingModel()
    assert chat_graph(engine, model, [{"type": "web_search"}]).invoke(says(LOST))["messages"][-1].text
    assert model.calls[0]["tools"] == [{"type": "web_search"}]


def test_a_checked_model_keeps_its_options_and_tags(bank, driver):
    def bot(state):
        checked = relay.checked(model)
        return {
            "messages": [checked.invoke(state["messages"], {"tags": ["mine"]}, stop=["END"], max_tokens=5)]
        }

    model = RecordingModel()
    builder = StateGraph(MessagesState).add_node(bot)
    relay = add_relay(builder, bank(NO_REFUNDS), {"answer": "bot"})
    driver.say(builder.compile(), LOST)
    (call,) = model.calls
    assert (call["stop"], call["max_tokens"], "mine" in call["tags"]) == (["END"], 5, True)
