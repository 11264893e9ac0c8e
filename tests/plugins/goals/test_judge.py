import asyncio
import json
import threading
from functools import partial

import pytest
from langchain_core.language_models import FakeListChatModel

from conation.errors import InputError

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
    "judge", [lambda case: "broken_locker", sure_async, FakeListChatModel(responses=['"Broken_Locker".'])]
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
        def invoke(self, prompt, config):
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
