"""Every public call through Python, async and HTTP, and the chat commands, on a usual database and ten times it."""

import asyncio
import inspect
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation_server import create_app
from conation_server.client import Client
from tests.benchmarks.bench_server import FOLDER, read_messages
from tests.benchmarks.support import PrecomputedEmbeddings, time_command

SIZES = (2_000, 20_000)
DECISIONS_A_USER, TIMED_USERS = 10, 100
CALLS = ("decide", "report", "feedback", "lookup", "remember", "recall", "history", "export", "forget")


async def visit(api, text, user, times):
    """One user's calls, in the order of `CALLS`."""

    async def timed(name, *arguments, **keywords):
        start = time.perf_counter()
        result = getattr(api, name)(*arguments, **keywords)
        result = await result if inspect.isawaitable(result) else result
        times.setdefault(name, []).append(time.perf_counter() - start)
        return result

    decision = await timed("decide", text, session=f"{user} again", user=user)
    await timed("report", decision.id, reply=text)
    await timed("feedback", decision.id, success=True)
    await timed("lookup", decision.id)
    await timed("remember", text, user=user)
    await timed("recall", text, user=user)
    for name in ("history", "export", "forget"):
        await timed(name, user=user)


async def time_interfaces(engine, texts):
    twins = SimpleNamespace(**{name: getattr(engine, f"a{name}") for name in CALLS})
    transport = httpx.ASGITransport(create_app(engine))
    async with Client("http://127.0.0.1", transport=transport) as client:
        for place, (label, api) in enumerate({"Python": engine, "async": twins, "HTTP": client}.items()):
            times = {}
            for number in range(place, TIMED_USERS, 3):
                await visit(api, texts[-number], f"user{number}", times)
            yield label, [np.median(times[name]) * 1e3 for name in CALLS]


def time_commands(agent, texts, size):
    requests = agent.with_name("requests.csv")
    requests.write_text("".join((FOLDER / "dev.csv").read_text().splitlines(True)[: size // 20 + 1]))
    return {
        "`explain`": time_command("explain", agent),
        "`chat`, a message for 200 decisions": time_command(
            "chat", agent, typed="\n".join(texts[: size // 200])
        ),
        "`eval --no-report`, a request for 20": time_command("eval", agent, requests, "--no-report"),
        "`replay`, a tenth of the log": time_command("replay", agent, "--last", size // 10),
        "`prune`, all of it": time_command("prune", agent, "--days", 0),
    }


async def main():
    texts, embedder, commands = read_messages(), PrecomputedEmbeddings(OnnxEmbeddings()), []
    embedder.embed_documents(texts)
    print(f"| Decisions stored | Through | `{'` | `'.join(CALLS)}` |\n|--:|---|{'--:|' * len(CALLS)}")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            agent = Path(folder, "agent.yaml")
            agent.write_text(f"goals: {{file: {FOLDER / 'examples.csv'}}}")
            with Engine.from_file(agent, embedder=embedder) as engine:
                for number in range(size):
                    user = f"user{number // DECISIONS_A_USER}"
                    engine.decide(texts[number % len(texts)], session=user, user=user)
            with Engine.from_file(agent, embedder=embedder) as engine:
                async for label, medians in time_interfaces(engine, texts):
                    print(f"| {size:,} | {label} | {' | '.join(f'{ms:.2f}' for ms in medians)} |", flush=True)
            commands.append(time_commands(agent, texts, size))
    print(f"\n| Command | {SIZES[0]:,} decisions stored | {SIZES[1]:,} |\n|---|---|---|")
    for name in commands[0]:
        print(f"| {name} | {commands[0][name]} | {commands[1][name]} |")


if __name__ == "__main__":
    asyncio.run(main())
