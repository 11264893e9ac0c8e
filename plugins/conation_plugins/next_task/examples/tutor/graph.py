"""The tutor's graph: take the learner's reply, then set the next task or ask about a pattern."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NotRequired

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from conation import Config, Engine
from conation.errors import NotFoundError
from conation.tables import open_table
from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.next_task.inputs import Mark, Outcome
from conation_plugins.next_task.settings import CRISIS

AGENT = Path(__file__).with_name("agent.yaml")
REFUSALS = ("skip", "pass", "no")
MARKS: dict[str, Mark] = {"yes": "confirmed", "partly": "partial"}
_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d{1,9}|/[1-9]\d{0,8})?")


@dataclass
class Sitting:
    """Pass it as `context=`. `signals` holds what is new this turn, as arguments of `sense`."""

    user: str
    signals: dict[str, Any] = field(default_factory=dict)


class State(MessagesState):
    decision: NotRequired[str | None]
    task: NotRequired[str | None]
    pattern: NotRequired[str | None]


def grade(reply: str, answer: str) -> Outcome | None:
    """None where the reply is no attempt at an answer. A task without an answer only has to be done."""
    if reply in REFUSALS:
        return "refused"
    if not answer:
        return "correct"
    if not (numbers := _NUMBER.findall(reply)):
        return None
    return "correct" if Fraction(numbers[-1]) == Fraction(answer) else "incorrect"


def build_graph(
    engine: Engine, checkpointer: BaseCheckpointSaver[Any] | None = None
) -> CompiledStateGraph[State, Sitting, State, State]:
    tasks = engine.plugin(NextTaskPlugin)
    with open_table(AGENT.with_name("tasks.csv"), required=["id", "answer"]) as table:
        answers = {row.required("id"): row.text("answer") for row in table}

    def reply_of(state: State) -> str:
        return state["messages"][-1].text.casefold().strip(" .!")

    def check_answer(state: State, runtime: Runtime[Sitting]) -> dict[str, Any]:
        answer = answers[state["task"] or ""]
        if (outcome := grade(reply_of(state), answer)) is None:
            return {"messages": [AIMessage("Give a number, or say skip.")]}
        progress = tasks.respond(outcome, user=runtime.context.user, decision=state["decision"])
        verdicts = {"correct": "Well done.", "incorrect": f"It is {answer}.", "refused": "Skipped."}
        said, pattern = verdicts[outcome], next(iter(progress.patterns), None)
        if pattern:
            said += f" {pattern.text} (yes, partly or not sure)"
        return {"messages": [AIMessage(said)], "task": None, "pattern": pattern and pattern.id}

    def take_mark(state: State, runtime: Runtime[Sitting]) -> dict[str, Any]:
        mark = MARKS.get(reply_of(state), "uncertain")
        try:
            tasks.mark(state["pattern"] or "", mark, user=runtime.context.user, note=reply_of(state)[:500])
        except NotFoundError:  # marked already, before a retry or in another thread
            return {"pattern": None}
        return {"messages": [AIMessage("Noted.")], "pattern": None}

    def set_task(state: State, runtime: Runtime[Sitting]) -> dict[str, Any]:
        # The key keeps a retry of this node from using up another task.
        key = runtime.execution_info.task_id if runtime.execution_info else None
        made = tasks.next_task(user=runtime.context.user, key=key)
        task = made.task and made.task.id
        return {"messages": [AIMessage(made.message)], "decision": made.id, "task": task, "pattern": None}

    def route(state: State, runtime: Runtime[Sitting]) -> Literal["check_answer", "take_mark", "set_task"]:
        # The safety rules hear every turn's signals, and come before any open question.
        now = tasks.sense(user=runtime.context.user, **runtime.context.signals)
        if state.get("pattern") and not (now.conditions.stopping_flags or CRISIS in now.conditions.flags):
            return "take_mark"
        return "check_answer" if state.get("task") and now.last_task_allowed else "set_task"

    def after_answer(state: State) -> str:
        return END if state.get("task") or state.get("pattern") else "set_task"

    graph = StateGraph(State, context_schema=Sitting)
    graph.add_node(check_answer).add_node(take_mark).add_node(set_task)
    graph.add_conditional_edges(START, route)
    graph.add_conditional_edges("check_answer", after_answer, ["set_task", END])
    graph.add_edge("take_mark", "set_task")
    return graph.compile(checkpointer)


def main() -> None:
    """Talk to the tutor in a terminal. What it learns is kept in ./tutor.db."""
    with Engine(Config.from_file(AGENT, database=f"sqlite:///{Path('tutor.db').absolute()}")) as engine:
        tasks, graph = engine.plugin(NextTaskPlugin), build_graph(engine, InMemorySaver())
        if "you" not in tasks.learners():
            tasks.update_learner(user="you", goal=["fractions", "percentages", "algebra"])
        print("Answer each question, or say skip. End with Ctrl-D.")
        for line in chain(["hello"], filter(str.strip, sys.stdin)):
            for update in graph.stream(
                {"messages": [HumanMessage(line.strip())]},
                {"configurable": {"thread_id": "terminal"}},
                context=Sitting("you"),
                stream_mode="updates",
            ):
                for change in update.values():
                    for message in change.get("messages", ()):
                        print(message.text, flush=True)


if __name__ == "__main__":
    main()
