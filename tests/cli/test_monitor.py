import csv
from datetime import datetime, timedelta

import numpy as np
import pytest
import yaml
from conation_cli.examples.monitor import adviser, pump, reader

from conation_cli.main import main
from conation_plugins.monitor.advice import Advice, Cause
from conation_plugins.monitor.commands import plot
from tests.plugins.monitor.support import PUMP, SIGNALS, eventful, feed, make_stream

START = datetime(2026, 1, 13)


def write(path, values=None, time=lambda n: START + timedelta(seconds=n), header=("time", *SIGNALS), first=0):
    rows = np.where(np.isnan(values := eventful() if values is None else values), "", values.astype(str))
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *([time(n), *row] for n, row in enumerate(rows, first))])
    return path


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stopped:
            main(["monitor", "--out", "flags.csv", *map(str, arguments)])
        printed = capsys.readouterr()
        assert stopped.value.code == code, printed.err
        if code:
            return printed.err
        with open("flags.csv", newline="") as file:
            return list(csv.DictReader(file)), printed.out + printed.err

    return run


def column(rows, name="alarm"):
    return [row[name] for row in rows]


def test_it_writes_a_row_for_each_and_names_the_causes(run, tmp_path):
    rows, printed = run(write("in.csv"), "--baseline-rows", 250, "--plot", "plot.png")
    expected = feed(make_stream({"baseline_rows": 250}), eventful())
    assert column(rows) == [str(int(advice.alarm)) for advice in expected]
    assert (rows[350]["causes"], rows[650]["causes"], rows[0]["time"]) == ("flow", "pressure", str(START))
    assert "Alarm from 2026-01-13 00:10:02 to" in printed
    assert "pressure is high" in printed
    assert printed.startswith("The monitor raised 2 alarms in 900 rows.")
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "flags.csv", "plot.png"}
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("Timestamp", lambda n: 1_700_000_000 + n),
        ("time", lambda n: f"9:{n // 60:02}:{n % 60:02}"),
        ("when", lambda n: f"{START + timedelta(minutes=n):%d/%m/%Y %H:%M}"),
        ("datetime", lambda n: "" if n == 500 else f"{START + timedelta(seconds=n):%Y-%m-%dT%H:%M:%SZ}"),
        ("time", lambda n: f"{START + timedelta(seconds=n - 300):%H:%M:%S}"),
        ("Time (s)", lambda n: n / 10 + 500 * (n > 500)),
        ("", lambda n: START + timedelta(seconds=n)),
        ("machine", lambda n: "press A"),
    ],
)
def test_the_spelling_of_time_changes_nothing(run, name, time):
    rows, _ = run(write("a.csv", time=time, header=(name, *SIGNALS)))
    assert column(rows) == column(run(write("b.csv"))[0])
    assert rows[-1]["time"] == ("900" if name == "machine" else str(time(899)))
    assert "1" not in column(rows, "late")


def test_late_rows_are_marked_and_counted(run):
    rows, printed = run(write("in.csv", time=lambda n: n - 50 * (n == 250)))
    assert [n for n, late in enumerate(column(rows, "late")) if late == "1"] == [250]
    assert "earlier than one above them: 1." in printed


def test_a_column_can_be_ignored(run):
    rows, printed = run(write("in.csv"), "--ignore", "Flow")
    assert (rows[350]["alarm"], rows[650]["alarm"]) == ("0", "1")
    assert "watched are pressure, heat." in printed


def test_a_stored_stream_may_gather_its_baseline_from_short_files(run):
    _, printed = run(write("a.csv", eventful()[:150]), "--stream", "pump")
    assert printed.startswith("No row was judged.")
    _, printed = run(write("b.csv", eventful()[150:290], first=150), "--stream", "pump")
    assert printed.startswith("The monitor raised no alarms in 140 rows.")


def test_a_hard_limit_needs_no_baseline(run, tmp_path):
    (tmp_path / "in.csv").write_text("time,Flow\n1,2\n2,7\n")
    rows, printed = run("in.csv", "--max", "flow=5")
    assert column(rows) == ["0", "1"]
    assert "flow is above its limit of 5" in printed


def test_a_named_stream_goes_on_where_the_last_file_ended(run, tmp_path):
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump({"plugins": {"monitor": PUMP}}))
    whole, printed = run(write("all.csv"), "--config", "agent.yaml")
    assert "Recommended: clear. Alarm: flow is low" in printed
    assert not (tmp_path / "conation.db").exists()
    options = ("--config", "agent.yaml", "--stream", "pump")
    first, _ = run(write("a.csv", eventful()[:350]), *options)
    second, _ = run(write("b.csv", eventful()[350:], first=350), *options)
    assert first + second == whole


def test_dated_rows_that_a_stream_has_had_do_not_count_again(run, tmp_path):
    rows = [f"2026-03-01 10:{n:02}:00,{n % 7}\n" for n in range(50)]
    (tmp_path / "in.csv").write_text("time,x\n" + "".join(rows[:30]))
    run("in.csv", "--stream", "pump")
    assert "already past" in run("in.csv", "--stream", "pump", code=1)
    (tmp_path / "in.csv").write_text("time,x\n" + "".join(rows))
    assert column(run("in.csv", "--stream", "pump")[0], "late") == ["0"] * 20


def test_a_bad_cell_leaves_a_named_stream_as_it_was(run, tmp_path):
    rows = "time,x\n" + "".join(f"{n},{n % 7}\n" for n in range(2500))
    (tmp_path / "in.csv").write_text(rows + "2500,oops")
    assert "line 2502" in run("in.csv", "--stream", "pump", code=1)
    (tmp_path / "in.csv").write_text(rows)
    assert "1" not in column(run("in.csv", "--stream", "pump")[0], "late")


def test_a_file_of_text_is_embedded(run, tmp_path):
    lines = [f"{n},backup {n} finished" for n in range(12)] + ["12,a heron is eating the goldfish"]
    (tmp_path / "log.csv").write_text("\n".join(["time,message", *lines]))
    assert column(run("log.csv")[0], "outlier") == ["0"] * 12 + ["1"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("time,x\n1,2\n2,3\n3,oops\n", [], "line 4, column 'x': 'oops'"),
        ("time,x\n1,2\n2,1e99\n", [], "line 3, column 'x': '1e99' is beyond"),
        ("time,x\n", [], "no rows"),
        ("time,x\n" + "".join(f"{n},1\n" for n in range(200)), [], "no row was judged. The first 200 rows"),
        ("time,x\n1,2\n", ["--max", "x:5"], "--max: got 'x:5'"),
        ("time,x\n1,2\n", ["--max", "y=5"], "'y'"),
        ("time,x\n1,2\n", ["--min", "x=5", "--max", "x=1"], "min is 5, which is above max"),
        ("time,sensor,x\n" + "".join(f"{n},a,1\n{n},b,9\n" for n in range(9)), [], "mix several sources"),
        ("time\n1\n2\n", [], "is a signal"),
        ("time,x\n" + "".join(f"{20 - n},1\n" for n in range(20)), [], "Sort it oldest first"),
        ("time,x\n1,2\n", ["--ignore", "y"], "no column 'y'"),
        ("time,x\n1,2\n", ["--plot", "plot.txt"], "--plot: got plot.txt"),
        ("time,x\n1,2\n", ["--out", "in.csv"], "is the file being read"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, tmp_path, content, options, message):
    (tmp_path / "in.csv").write_text(content)
    assert message in run("in.csv", *options, code=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


def test_a_long_plot_stays_small_and_keeps_a_single_alarm(tmp_path):
    picture = plot.Plot(tmp_path / "plot.svg", ["$x"], 3.25)
    for number in range(10):
        advice = [
            Advice("s", 0, 0, "wait", False, "", 1, False, 0, [], 0, False, False, False) for _ in range(3001)
        ]
        advice[7].causes = [Cause("$x", "high", 9, "")] * (number == 4)
        picture.add(np.full((3001, 1), float(number)), advice)
    picture.save()
    assert len(picture._peaks) <= plot.MOST_POINTS
    assert picture._peaks[:, 2].sum() == 1


@pytest.mark.parametrize(
    ("example", "phrases"),
    [
        (pump, ["Clear the inlet", "Nothing needs doing", "Slow the motor", "Motor set to 70%"]),
        (adviser, ["Hold the rate", "Raise the rate", "Cut the rate", "Hold the rate"]),
        (
            reader,
            ["put 2 in doubt", "this claim: At 600 °C", "Repeat the", "claim stands", "Lower the claim"],
        ),
    ],
)
def test_the_examples_run(capsys, example, phrases):
    example.main()
    rest = capsys.readouterr().out
    for phrase in phrases:
        assert phrase in rest
        rest = rest.partition(phrase)[2]


def test_the_adviser_reads_a_file(capsys, tmp_path):
    (tmp_path / "quarters.csv").write_text("year,quarter,infl,unemp\n" + "1980,1,12,7\n" * 3)
    adviser.main(str(tmp_path / "quarters.csv"))
    assert "stagflation" in capsys.readouterr().out


def test_the_reader_weighs_other_documents_and_keeps_their_subjects_apart(capsys, tmp_path):
    (tmp_path / "a.html").write_text(
        "<p>Cell X2 stores 1,200 J. Its internal resistance is 40 ± 1 mΩ.</p><p>Cell X3 stores 900 J.</p>",
        encoding="utf-8-sig",
    )
    (tmp_path / "b.txt").write_text(
        "We found that cell X3 stores 1.5 kJ.\n\nThe internal resistance of Cell X2 was 0.040 +/- 0.001 Ω.\n\n"
        "Cell X2 stores 700 J at -20 °C.",
        encoding="utf-8",
    )
    reader.main(str(tmp_path))
    printed = capsys.readouterr().out
    assert printed.startswith("Of 4 claims, results test 2 and put 1 in doubt.\n  Cell X3 stores 900 J.\n")
    assert "It tests: Cell X2's internal resistance is 40 ± 1 mΩ.\n  The claim stands" in printed
    assert "New claim in b.txt: Cell X2 stores 700 J at -20 °C." in printed
