import json
import shutil

import pytest
from conation_cli.examples.tutor.graph import AGENT, Sitting, build_graph
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from conation import Engine
from conation.config import Config
from conation_cli.main import main
from conation_plugins.next_task import NextTaskPlugin

CALMING = ("Breathe", "Name five")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name in ("agent.yaml", "tasks.csv"):
        shutil.copy(AGENT.with_name(name), tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(command, code=0):
        with pytest.raises(SystemExit) as exit:
            main(command.split())
        printed = capsys.readouterr()
        assert exit.value.code == code, printed.err
        return printed.err if code else printed.out

    return run


def test_the_commands_work_for_an_agent_that_also_chats(run, tmp_path):
    run("init shop")
    tutor = AGENT.read_text(encoding="utf-8").partition("plugins:")[2].replace("tasks.csv", "../tasks.csv")
    with (tmp_path / "shop/agent.yaml").open("a", encoding="utf-8") as file:
        file.write(f"disabled: [reflect]\nplugins:{tutor}")
    assert "crisis protocol" in run("tasks next shop/agent.yaml --learner ann --flag suicidal-ideation")
    assert "ann" in run("tasks roster shop/agent.yaml")


def test_a_learner_and_a_supervisor_at_the_command_line(run, tmp_path):
    run("tasks profile --learner ann --goal algebra=3 --goal fractions --level algebra=2 --age 40")
    for _ in range(6):
        assert "Readiness is" in run("tasks next --learner ann")
        progress = run("tasks respond correct --learner ann")
    assert "finds_easy:algebra" in progress
    assert "To mark" not in run("tasks mark finds_easy:algebra confirmed --learner ann")
    assert json.loads(run("tasks rules --set min_rmssd_ms=25 --by sam"))["min_rmssd_ms"] == 25
    (tmp_path / "rr.txt").write_text("800\n820\n" * 60)
    assert json.loads(run("tasks next --learner ann --rr rr.txt --json"))["task"]["regulation"]
    assert "crisis protocol" in run("tasks next --learner ann --flag suicidal-ideation")
    assert "broken in none of 8 choices" in run("tasks audit")
    run("tasks report --learner ann --out ann.html")
    assert "<svg" in (tmp_path / "ann.html").read_text(encoding="utf-8")
    assert "6 answers" in run("tasks fit", code=1)
    assert "no learner 'bob'" in run("tasks report --learner bob", code=1)


def test_a_bare_library_needs_no_config(run, tmp_path):
    (tmp_path / "bare.yaml").write_text("- {id: a, axis: chess, difficulty: 9}")
    assert json.loads(run("tasks next bare.yaml --json"))["task"]["id"] == "a"
    (tmp_path / "other.yaml").write_text("soul: {name: Ada}")
    assert "has no tasks" in run("tasks next other.yaml", code=1)


def test_hrv_cleans_unless_told_not_to(run, tmp_path):
    (tmp_path / "rr.txt").write_text("800\n820\n" * 25 + "1620\n" + "800\n820\n" * 25)
    assert json.loads(run("hrv rr.txt --json"))["rmssd_ms"] == 20
    assert json.loads(run("hrv rr.txt --no-clean --json"))["rmssd_ms"] > 100
    assert "RMSSD 20.00 ms" in run("hrv rr.txt")


def test_predict_keeps_a_files_columns_and_separator(run, tmp_path):
    (tmp_path / "log.csv").write_text("Student;Item;Skill;Correct;Note\na;1;x;yes;hi\na;2;x;no;\n")
    run("tasks predict log.csv --train log.csv --out p.csv")
    header, first, _ = (tmp_path / "p.csv").read_text().splitlines()
    assert header == "Student;Item;Skill;Correct;Note;p_correct"
    assert first.startswith("a;1;x;yes;hi;0.")


def test_simulate_prints_and_writes_its_results(run, tmp_path):
    printed = run("tasks simulate --learners 40 --days 4 --resamples 100 --model zone")
    assert all(word in printed for word in ("H1", "H4", "Regret", "twice the learners"))
    assert (tmp_path / "study" / "study.png").read_bytes().startswith(b"\x89PNG")
    assert "zone" in json.loads((tmp_path / "study" / "results.json").read_text())["models"]
    assert "Did you mean 'zone'" in run("tasks simulate --model zoen", code=1)
    assert "--learners" in run("tasks simulate --learners 5", code=2)


def test_a_bad_recording_or_level_does_not_lose_a_flag(run):
    assert "absent.txt" in run("tasks next --flag crisis --rr absent.txt", code=1)
    assert "levels.algebra" in run("tasks profile --flag gambling --level algebra", code=1)
    assert "Flags: crisis, gambling." in run("tasks profile")


@pytest.mark.parametrize("slip", ["--rmssd low", "--mood bad", "agent.yaml --mood"])
def test_a_mistyped_option_does_not_lose_a_flag(run, slip):
    assert "all the same for 'ann': suicidal" in run(
        f"tasks next {slip} --learner ann --flag suicidal", code=2
    )
    assert "The flag suicidal stops all tasks" in run("tasks next --learner ann")
    run("tasks profile --learner ann --clear-flag suicidal")
    assert json.loads(run("tasks next --learner ann --json"))["task"]


@pytest.fixture
def tutor(embedder):
    with Engine(Config.from_file(AGENT, database="sqlite://"), embedder=embedder) as engine:
        tasks, graph = engine.plugin(NextTaskPlugin), build_graph(engine, InMemorySaver())
        tasks.update_learner(user="ann", goal="fractions")

        def say(text, **signals):
            config, session = {"configurable": {"thread_id": "t"}}, Sitting("ann", signals)
            state = graph.invoke({"messages": [HumanMessage(text)]}, config, context=session)
            return state["messages"][-1].text

        assert say("hello") == "What is 1/2 + 1/3?"
        yield tasks, say


def test_the_tutor_graph_teaches_asks_about_a_pattern_and_heeds_a_flag(tutor):
    tasks, say = tutor
    assert say("hmm", rmssd_ms=50) == "Give a number, or say skip."
    say("I think 10/12")
    assert tasks.summary(user="ann").outcomes == {"correct": 1, "open": 1}
    assert any("need more work" in say("999") for _ in range(8))
    say("yes")
    assert tasks.audit().events[-1].details["mark"] == "confirmed"
    assert say("hmm", flags=["crisis"]).split("\n\n")[1].startswith(CALMING)
    assert say("hmm", flags=["suicidal_ideation"]) == say("3") == tasks.rules().crisis_protocol


def test_the_tutor_drops_a_question_on_a_low_reading(tutor):
    _, say = tutor
    assert say("hmm", rmssd_ms=10).split("\n\n")[1].startswith(CALMING)


def test_the_tutor_drops_a_question_on_a_supervisors_flag(tutor):
    tasks, say = tutor
    tasks.update_learner(user="ann", flags=["crisis"])
    protocol, task = say("hmm").split("\n\n")
    assert protocol == tasks.rules().crisis_protocol
    assert task.startswith(CALMING)


def test_a_supervisor_limits_a_learner_and_reads_the_roster(run):
    assert "capped their tasks at level 2." in run("tasks profile --learner ann --cap 2 --veto breathe")
    assert "cap or veto rules out" in run("tasks next --learner ann --hour 9 --context poor_sleep --hf 700")
    run("tasks respond 0.5 --learner ann --emotion -0.5")
    run("tasks respond correct --amend --learner ann")
    assert run("tasks next --learner bob --load 1 --distress 1").startswith("rest: ")
    assert "bob: Their readiness is low" in run("tasks roster")
    assert "They have been given 1 task: 1 right." in run("tasks report --learner ann")
    assert run("tasks link --learner ann --url https://tutor.example/").startswith(
        "https://tutor.example/learner#"
    )
    assert "any more" in run("tasks link --learner ann --revoke")


def test_commands_heed_the_database_variable_and_reading_creates_none(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CONATION_DATABASE", "sqlite:///school.db")
    assert "does not exist" in run("tasks roster", code=1)
    run("tasks next --flag crisis")
    assert "It is urgent for 1." in run("tasks roster")
    assert [path.name for path in tmp_path.glob("*.db")] == ["school.db"]
