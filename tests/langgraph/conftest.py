import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import GOALS, Classifier, Driver, own_graph, own_tool_loop


@pytest.fixture
def database_url(request, tmp_path):
    """SQLite alone, unless a test asks for PostgreSQL: only the locks differ between them here."""
    if getattr(request, "param", None) == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path / 'conation.db'}"


@pytest.fixture
def bank(make_engine):
    def make(config=None, plugins=(), **options):
        return make_engine({"goals": GOALS, **(config or {})}, plugins=[Classifier, *plugins], **options)

    return make


@pytest.fixture
def engine(bank, request):
    return bank(getattr(request, "param", None))


@pytest.fixture
def model():
    return FakeChatModel()


@pytest.fixture(params=["sync", "async"])
def driver(request):
    return Driver(request.param == "async")


@pytest.fixture(params=["relay", "chat_graph", "middleware"])
def build(request):
    """Each of the three ways to put the engine in a graph."""

    def make(engine, model, checkpointer=InMemorySaver, **options):
        saver = checkpointer() if callable(checkpointer) else checkpointer
        if request.param == "relay":
            return own_graph(engine, model, saver, **options)
        if request.param == "chat_graph":
            return chat_graph(engine, model, checkpointer=saver, **options)
        return create_agent(model, middleware=[ConationMiddleware(engine, **options)], checkpointer=saver)

    return make


@pytest.fixture(params=["relay", "chat_graph", "middleware"])
def with_tools(request):
    """The same three ways, for an agent that has tools."""

    def make(engine, model, tools, approve=()):
        if request.param == "relay":
            return own_tool_loop(engine, model, tools, approve).compile(InMemorySaver())
        if request.param == "chat_graph":
            return chat_graph(engine, model, tools, InMemorySaver(), approve=approve)
        middleware = [ConationMiddleware(engine, approvals=approve)]
        return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())

    return make
