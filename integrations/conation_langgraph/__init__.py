"""Conation in LangGraph. The middleware is in `conation_langgraph.middleware`, as it needs the agents extra."""

from conation_langgraph.chat import ChatState, chat_graph
from conation_langgraph.goals import goals_from_tools
from conation_langgraph.looking_ahead import transcripts_in
from conation_langgraph.ordering import in_order
from conation_langgraph.relay import Decisions, Relay, add_relay
from conation_langgraph.tools import conation_tools

__all__ = [
    "ChatState",
    "Decisions",
    "Relay",
    "add_relay",
    "chat_graph",
    "conation_tools",
    "goals_from_tools",
    "in_order",
    "transcripts_in",
]
