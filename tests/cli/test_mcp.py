import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from conation import Engine
from conation_cli.main import main


@pytest.fixture
def agent(tmp_path):
    path = tmp_path / "agent.yaml"
    path.write_text("soul: {name: Ada}\n")
    return path


async def test_a_client_talks_to_the_command(agent, embedder):
    command = ["-c", "from conation_cli.main import main; main()", "mcp", str(agent), "--user", "ann"]
    server = StdioServerParameters(
        command=sys.executable,
        args=[*command, "--tool", "remember", "--tool", "decide"],
        env=dict(os.environ),
    )
    async with Client(server) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["remember", "decide"]
        await client.call_tool("remember", {"text": "My dog is called Rex."})
        made = await client.call_tool("decide", {"message": "What is my dog called?"})
    assert "Rex" in made.structured_content["passages"][0]
    with Engine.from_file(agent, embedder=embedder) as engine:
        assert "Rex" in engine.recall("Rex", user="ann")[0].text


def test_an_unknown_tool_is_named(agent, capsys):
    with pytest.raises(SystemExit):
        main(["mcp", str(agent), "--user", "ann", "--tool", "recal"])
    assert "Did you mean 'recall'?" in capsys.readouterr().err
