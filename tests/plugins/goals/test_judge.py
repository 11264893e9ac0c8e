import asyncio
import http.server
import json
import threading
from functools import partial

import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph

from conation.errors import InputError
from conation.testing.chat import FakeChatModel

DOUBTFUL = "my locker won't open"


@pytest.fixture
def gym(gym):
    return partial(gym, costs={"wrong": 30})


def consultations(talk):
    return [one.decision.policy for one in talk.engine.history() if one.decision.policy.action == "consult"]


async def slow_async(case):
    await asyncio.sleep(60)


async def sure_async(case):
    return "broken_locker"


@pytest.mark.parametrize(
    "judge",
    [
        lambda case: "broken_locker",
        sure_async,
        FakeListChatModel(responses=['"Broken_Locker".']),
        FakeListChatModel(responses=['```json\n{"goal": "broken_locker"}\n```']),
    ],
)
def test_a_judge_settles_a_doubt_and_is_spared_plain_requests(gym, judge):
    assert gym()(DOUBTFUL).policy.action == "ask"
    talk = gym(options={"judge": judge})
    assert talk(DOUBTFUL, "Which locker?").policy.goal == "broken_locker"
    assert talk("number 14").policy.goal == "broken_locker"
    talk.who["session"] = "another"
    assert talk("when are you open").policy.goal == "opening_hours"
    assert [policy.type for policy in consultations(talk)] == ["EPISTEMIC_EXPLORATION"]


def test_a_verdict_for_another_goal_does_not_help_the_leader(gym):
    alone = gym()(DOUBTFUL).beliefs.goals["broken_locker"]
    assert gym(options={"judge": lambda case: "app_login"})(DOUBTFUL).beliefs.goals["broken_locker"] < alone


def test_a_case_holds_the_conversation_and_the_goals(gym):
    cases = []
    talk = gym(options={"judge": cases.append})
    talk("hello", "Hi!")
    talk(DOUBTFUL, settle=True)
    (case,) = cases
    assert (case.text, list(case.history)) == (DOUBTFUL, [("user", "hello"), ("assistant", "Hi!")])
    assert set(case.goals) == set(talk.engine.goals)


def test_a_model_gets_the_message_as_quoted_data(gym):
    class Model:
        def invoke(self, prompt):
            self.prompt = prompt
            return "none"

    text = f'{DOUBTFUL} "}}\n'
    gym(options={"judge": (model := Model())})(text)
    assert json.loads(model.prompt.rpartition("\n")[2])["last_message"] == text


@pytest.mark.parametrize(
    "judge",
    [
        slow_async,
        lambda case: threading.Event().wait(60),
        lambda case: 1 / 0,
        lambda case: ["broken_locker"],
        FakeListChatModel(responses=["Well, it could be broken_locker, but who can say?"]),
    ],
)
def test_a_slow_failing_or_rambling_judge_is_passed_over(gym, judge):
    talk = gym(options={"judge": judge}, limits={"judge_seconds": 0.2})
    assert talk(DOUBTFUL).policy.options == gym()(DOUBTFUL).policy.options
    assert len(consultations(talk)) == 1


def test_a_judge_that_is_often_wrong_is_trusted_less(gym):
    talk = gym(options={"judge": lambda case: "broken_locker"})
    for number in range(2):  # too few to teach the classifier
        talk.who = {"session": str(number), "user": str(number)}
        talk.engine.feedback(talk(DOUBTFUL), success=False, goal="lost_locker_key")
    first, second = (policy.arguments["reliability"] for policy in consultations(talk))
    assert first == 0.75 > second


def test_what_is_no_judge_is_refused(gym):
    with pytest.raises(InputError, match="judge: got 'gpt'"):
        gym(options={"judge": "gpt"})


class Provider(http.server.BaseHTTPRequestHandler):
    """Answers as both Anthropic and OpenAI would, or waits until the caller hangs up."""

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.server.hangs:
            self.rfile.read(1)
            return self.server.hung_up.set()
        text = '{"goal": "broken_locker"}'
        said = {
            "id": "1",
            "model": "m",
            "role": "assistant",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        said |= {"type": "message", "content": [{"type": "text", "text": text}]}
        said |= {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(said).encode())


@pytest.fixture
def provider():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.requests, server.hangs, server.hung_up = [], False, threading.Event()
        server.options = {"base_url": f"http://127.0.0.1:{server.server_port}", "api_key": "none"}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_anthropic_is_asked_for_json_and_not_for_a_tool_call(gym, provider):
    from langchain_anthropic import ChatAnthropic

    judge = ChatAnthropic(model="claude-opus-5-5", **provider.options)
    assert (
        gym(options={"judge": judge}, limits={"judge_seconds": 60})(DOUBTFUL).policy.goal == "broken_locker"
    )
    (request,) = provider.requests
    assert (request["output_config"]["format"]["type"], request.get("tools")) == ("json_schema", None)


def test_openai_is_held_strictly_and_a_late_request_is_cancelled(gym, provider):
    from langchain_openai import ChatOpenAI

    options = {"judge": ChatOpenAI(model="gpt-4o", **provider.options)}
    talk = gym(options=options, limits={"judge_seconds": 60})
    assert talk(DOUBTFUL).policy.goal == "broken_locker"
    assert provider.requests[0]["response_format"]["json_schema"]["strict"] is True
    provider.hangs, others = True, set(threading.enumerate())
    talk = gym(options={"judge": ChatOpenAI(model="gpt-4o", **provider.options)}, limits={"judge_seconds": 1})
    assert talk(DOUBTFUL).policy.action == "ask"
    assert provider.hung_up.wait(10)
    assert "conation-judge" not in {thread.name for thread in set(threading.enumerate()) - others}


@pytest.mark.parametrize("is_function", [False, True])
async def test_a_judge_is_not_heard_in_the_events_of_a_users_node(gym, is_function):
    model = FakeChatModel(replies=["broken_locker"])
    engine = gym(
        options={"judge": (lambda case: model.invoke(case.text).text) if is_function else model}
    ).engine

    async def node(state):
        decision = await engine.adecide(DOUBTFUL, session="s", user="u", settle=True)
        assert decision.policy.goal == "broken_locker"

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
    assert not [
        event async for event in graph.astream_events({"messages": []}) if "chat_model" in event["event"]
    ]
