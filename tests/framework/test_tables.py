import csv
import math
import os
import threading
import tracemalloc
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conation.errors import InputError
from conation.tables import open_table, read_text, read_yaml, write_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def examples(path):
    with open_table(path, required=["text"], optional=["goal"]) as table:
        return [(row.required("text"), row.text("goal")) for row in table]


def column(save, kind, cells, separator=";", **options):
    path = save(f"id{separator}value\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells))
    with open_table(path, **options) as table:
        return [getattr(row, kind)("value") for row in table]


@pytest.mark.parametrize(
    "content",
    [
        'text,goal\n"lost, I think",card\nNA,\n',
        '\ufefftext,goal\r\n"lost, I think",card\r\nNA',
        "text;goal\rlost, I think;card\rNA;\r",
        "Goal\tNotes\t TEXT \ncard\tx\tlost, I think\n\t\tNA\n",
        "sep=|\nUtterance|Intent\nlost, I think|card\nNA|\n",
        'Examples, as of May, 2024\n\ntext,goal,,\n,,,\n"lost, I think",card,,\n\nNA,,,\n',
        "Text;;\n;text;goal\n;lost, I think;card\n;NA;\n",
        'goal, text\ncard, "lost,\u00a0I think"\ngoal, text\n, NA\0\n',
        '```csv\ntext,goal\n"lost, I think",card\nNA,\n```\n',
        'label,text,goal\nx,"lost, I think",card\ny,NA,\n',
    ],
)
def test_untidy_files_read_as_the_clean_one(save, content):
    assert examples(save(content)) == [("lost, I think", "card"), ("NA", "")]


def test_a_single_column_is_not_split(save):
    assert examples(save('text\nhi, you\na;b\n"c, d"\ntext\n')) == [
        (text, "") for text in ("hi, you", "a;b", "c, d", "text")
    ]


def test_rows_keep_their_lines_and_cells(save):
    path = save('Title\nMessage,Tag,,Tag\n"a\nb",x ,7\n\nc\n')
    with open_table(path, required=["text"], optional=["goal"]) as table:
        assert table.header == ["Message", "Tag", "", "Tag"]
        assert table.columns == ["text", "Tag", "column 3", "Tag (4)"]
        assert table.extra == ["Tag", "Tag (4)"]
        assert [(row.line, row.cells) for row in table] == [
            (3, ["a\nb", "x ", "7", ""]),
            (6, ["c", "", "", ""]),
        ]


@pytest.mark.parametrize(
    "content",
    [
        "t,a,b\n1,2.5,3\n2,4.5,5\n",
        "Pump 3, hall B, north, east\nExported;2024-01-31\n\nt;a, bar;b, l/s\n1;2,5;3\n2;4,5;5\n",
        "Pump 3,,\nt,a,b\n[s],(bar),-\n1,2.5,3\n2,4.5,5\n",
        "t\t1\t2\n1\t2,5\t3\n2\t4,5\t5\n",
    ],
)
def test_the_header_is_found_without_known_names(save, content):
    with open_table(save(content)) as table:
        assert table.columns[0] == "t"
        assert [row.numbers(range(3)) for row in table] == [[1, 2.5, 3], [2, 4.5, 5]]


def test_columns_of_words_are_told_from_signals(save):
    with open_table(
        save("Timestamp,a,gap,Remarks\n2024-01-01,x,,ok\n2024-01-02,2,,\n"), optional=["time"]
    ) as table:
        assert table.text_columns == ["Remarks"]
        assert len(list(table)) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        ("words,goal\na,b\n", "line 1: no column named 'text' among 'words', 'goal'"),
        ("message,query\na,b\n", "could each be 'text'"),
        ("text,goal\nok,a\nhello, you,b\n", "line 3: 'b' lies beyond the header's 2 columns"),
        ('text,goal\n"open,a\nnext,b\n', "line 2: a quote is not closed"),
        ("text,goal\n,a\n", "line 2, column 'text': the cell is empty"),
        ("text,goal,n\na,b,1\nTotal,,1\n", "line 3: 'Total' begins a row of totals"),
        ("text\ncafé\n".encode("cp1252"), "not UTF-8"),
        ("text\na\n".encode("utf-16"), "not UTF-8"),
        pytest.param("text\n" + "a" * 200_000, "line 2: a cell is longer than the limit", id="long cell"),
        pytest.param("text\n" + "a" * 1_100_000, "line 2: longer than the limit", id="long line"),
        pytest.param("text" + ",a" * 17_000, "limit of 16,384 columns", id="wide"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(save, content, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        examples(save(content))


def test_a_missing_file_or_header_is_named(save, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        examples(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="values where the header should be"), open_table(save("1,2\n3,4\n")):
        pass


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "0.5", "1,234", "1,234,567.5", "12,34,567"], [1.234, 0.5, 1234, 1234567.5, 1234567]),
        (["1.234", "1,234", "1.234,5", "1\u202f234,5", "1,5E-3"], [1234, 1.234, 1234.5, 1234.5, 0.0015]),
        (["−2", "(3)", "4-", "$5", "50%", "1'000", "\uff17", ".5"], [-2, -3, -4, 5, 0.5, 1000, 7, 0.5]),
        (["", "NA", "#N/A", "nan", "-", "null"], [None] * 6),
        (["1.234"] * 1500 + ["0,5"], [1234] * 1500 + [0.5]),
    ],
)
def test_numbers(save, cells, expected):
    assert column(save, "number", cells) == expected


@pytest.mark.parametrize("cell", ["inf", "1e999", "about 1", "#DIV/0!", "1.2.3", "1 2", "10²", "1,23,4"])
def test_what_is_no_number_is_refused(save, cell):
    with pytest.raises(InputError, match=r"line 2, column 'value': .* is not a finite number"):
        column(save, "number", [cell])


def test_an_ambiguous_number_needs_the_option(save):
    for cell, separator in [("1.234", ";"), ("1,234", ";"), ("1,234", ",")]:
        with pytest.raises(InputError, match=r"could be .* --decimal"):
            column(save, "number", [cell], separator)
    assert column(save, "number", ["1.234"], ",") == [1.234]
    assert column(save, "number", ["1.234"], decimal=",") == [1234]
    assert column(save, "number", ["1.234"], decimal=".") == [1.234]
    with pytest.raises(InputError, match=r"line 3.*'2,5' does not fit the decimal point"):
        column(save, "number", ["0.5", "2,5"])


def test_booleans(save):
    assert column(save, "boolean", ["1", "YES", "True", "1,0", "1E+00"]) == [True] * 5
    assert column(save, "boolean", ["0", "no", "FALSE", "0.00", "n/a"]) == [False] * 4 + [None]
    with pytest.raises(InputError, match=r"'0\.5' is neither true nor false"):
        column(save, "boolean", ["0.5"])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T14:30:00Z", datetime(2024, 1, 31, 14, 30, tzinfo=UTC)),
        ("2024-01-31 14:30:00 UTC", datetime(2024, 1, 31, 14, 30, tzinfo=UTC)),
        ("31.01.2024 14:30:00,25", datetime(2024, 1, 31, 14, 30, 0, 250_000)),
        ("1/31/24 2:30 PM", datetime(2024, 1, 31, 14, 30)),
        ("1/31/2024, 12:05:00 a.m.", datetime(2024, 1, 31, 0, 5)),
        ("2 Jan 2024 9:05 UTC+1", datetime(2024, 1, 2, 8, 5, tzinfo=UTC)),
        ("2 Jan 2024 9:05:00.1234567 +5:30", datetime(2024, 1, 2, 3, 35, 0, 123456, tzinfo=UTC)),
        ("2024/1/2 9:05", datetime(2024, 1, 2, 9, 5)),
        (
            "Wed, 31 Jan 2024 14:30:00 -0500",
            datetime(2024, 1, 31, 14, 30, tzinfo=timezone(timedelta(hours=-5))),
        ),
        ("Wed Jan 31 14:30:00 2024", datetime(2024, 1, 31, 14, 30)),
        ("02-Jan-24", datetime(2024, 1, 2)),
        ("January 2nd, 2024", datetime(2024, 1, 2)),
        ("20240102", datetime(2024, 1, 2)),
        ("2024-03", datetime(2024, 3, 1)),
        ("2024Q3", datetime(2024, 7, 1)),
        ("NaT", None),
    ],
)
def test_times(save, cell, expected):
    assert column(save, "time", [cell]) == [expected]


@pytest.mark.parametrize(
    "cell",
    ["45293.4", "1701011234", "14:30", "Jan 2", "2024-02-30", "2024-13-01", "2024-01-31 14:30 EST", "soon"],
)
def test_what_is_no_date_is_refused(save, cell):
    with pytest.raises(InputError, match="is not a date"):
        column(save, "time", [cell])


def test_the_order_of_day_and_month_is_never_guessed(save):
    assert column(save, "time", ["01/02/2024"] * 300 + ["13/02/2024"])[0] == datetime(2024, 2, 1)
    assert column(save, "time", ["01/02/2024", "01/13/2024"])[0] == datetime(2024, 1, 2)
    assert column(save, "time", ["01/02/2024"], date_order="dmy") == [datetime(2024, 2, 1)]
    assert column(save, "time", ["24-01-13"], date_order="ymd") == [datetime(2024, 1, 13)]
    for cell in ("01/02/2024", "24-01-13"):
        with pytest.raises(InputError, match=r"more than one date.*--date-order"):
            column(save, "time", [cell])
    with pytest.raises(InputError, match=r"line 3.*does not fit the order dmy"):
        column(save, "time", ["13/02/2024", "02/14/2024"])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("a;b\n1.234;0,5\n",), daemon=True).start()
    with open_table(pipe) as table:
        assert [row.numbers("ab") for row in table] == [[1234, 0.5]]


def test_accents_are_composed_in_tables_and_yaml(save):
    with open_table(save("name,n\ncafe\u0301,1\n")) as table:
        assert [row.text("name") for row in table] == read_yaml(save("- cafe\u0301")) == ["café"]


def test_memory_does_not_grow_with_rows(save):
    def peak(rows):
        path = save("time,a\n" + "".join(f"2024-01-01,{index}.5\n" for index in range(rows)))
        tracemalloc.start()
        with open_table(path) as table:
            assert sum(row.number("a") > 0 for row in table) == rows
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(20_000) < 2 * peak(2_000)


def written(path, cells):
    with write_table(path, ["a"]) as write:
        write(cells)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1]


def test_formulas_are_neutralised_and_numbers_kept(tmp_path):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t-A1", " =1"]
    assert written(tmp_path / "out.csv", formulas) == ["'" + text for text in formulas]
    assert written(tmp_path / "out.csv", ["a;=1+1", "a;-2+3+SUM(B1)"]) == ["a;'=1+1", "a;'-2+3+SUM(B1)"]
    kept = ["-1.5", "-1,5e-3", "+7", "-", "a=b", "me@example.com"]
    assert written(tmp_path / "out.csv", kept) == kept
    assert written(tmp_path / "out.csv", [-2, np.float64(-0.5), None, math.nan]) == ["-2", "-0.5", "", ""]


def test_output_can_follow_its_input(save):
    path = save("a;b\nx;-1,5\n")
    with open_table(path) as table, write_table(path, [*table.header, "p"], like=table) as write:
        for row in table:
            write([*row.cells, 0.25])
    assert read_text(path) == "a;b;p\nx;-1,5;0,25\n"


def test_the_target_is_replaced_only_on_success(save, tmp_path):
    path = save("old")
    path.chmod(0o600)
    with pytest.raises(ZeroDivisionError), write_table(path, ["a"]) as write:
        write([1 / 0])
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    assert written(path, ["new"]) == ["new"]
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match=r"out\.csv: No such file"):
        written(tmp_path / "absent" / "out.csv", [])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text('ab ,;|\t"\n1é').map("x{}x".format), st.sampled_from(["", "g", "a;b"]))))
def test_what_is_written_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with write_table(path, ["text", "goal"]) as write:
        for row in rows:
            write(row)
    assert examples(path) == rows


def test_yaml_keeps_words_as_text(save):
    path = save("\ufeffa: [yes, No, on, 12:30, 007, 2024-01-31, =]\r\nb: [true, 5, 1e-3, -.5, ~]\r\nc:\r\n")
    assert read_yaml(path) == {
        "a": ["yes", "No", "on", "12:30", "007", "2024-01-31", "="],
        "b": [True, 5, 0.001, -0.5, None],
        "c": None,
    }
    assert read_yaml(save("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}"))["b"] == {"x": 3, "y": 2}
    assert read_yaml(save("# nothing")) is None


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: {a: 1}\na: 2\n", "line 3, column 1: the key 'a' is already on line 1"),
        ("a:\n\tb: 1\n", "line 2.*not tabs"),
        ("a: b: c\n", "line 1.*put quotes"),
        ("a:\u00a0b\nc: d\n", "Line 1 has a no-break space"),
        ("a: 1\nb: \x07\n", "line 2: YAML does not allow"),
        ("a: !!python/name:os.getcwd\n", "line 1.*constructor"),
        ("a: !!int x\n", "does not fit its !! tag"),
        ("a: &a [*a]\n", "aliases expanded.*64 levels"),
        ("a: *b\n", "line 1.*undefined alias.*put quotes"),
        ("a:\n  b:\u00a0c\n", "line 2.*no-break space"),
        pytest.param("[" * 65 + "]" * 65, "limit of 64 levels", id="deep"),
        pytest.param("[" * 50_000, "line 1.*nest", id="very deep"),
        pytest.param(ALIAS_BOMB, "aliases expanded", id="aliases"),
        pytest.param("#" * 10_000_001, "limit of 10,000,000 characters", id="long"),
        (b"a: caf\xe9", "not UTF-8"),
    ],
)
def test_bad_yaml_is_refused_with_the_cause(save, content, message):
    with pytest.raises(InputError, match=rf"agent\.yaml.*{message}"):
        read_yaml(save(content, "agent.yaml"))
