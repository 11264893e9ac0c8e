import csv

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from conation.errors import InputError
from conation_plugins.next_task.hrv import current_rmssd, measure, read_intervals
from conation_plugins.next_task.library import TaskLibrary, read_tasks
from conation_plugins.next_task.logs import predict_log

RR = [812, 790, 1114, 1005, 975]
POLAR = "[Params]\r\nInterval={}\r\n\r\n[IntTimes]\r\n00:06:05.6\t83\r\n\r\n[HRData]\r\n"


def lines(form, values=RR):
    return "".join(form.format(value) + "\n" for value in values)


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        lines("{}"),
        "\ufeff" + lines("{}\r") + "\r\n",
        lines("{:,}"),
        lines("{} ms"),
        lines("{:,}").replace(",", "\u202f"),
        lines("{:,.1f}"),
        "rr\n" + lines('"{:,}"'),
        lines("{}", [value / 1000 for value in RR]),
        lines("{}", [value / 1000 for value in RR]).replace(".", ","),
        lines("{:.18e}"),
        "812,790,1114,1005,975",
        "812,790\n1114,1005\n975",
        "0,812; 0,79; 1,114; 1,005; 0,975",
        "0.812 0.79\t1.114 1.005 0.975",
        str(RR),
        "Morning reading\n\nRR (ms)\n" + lines("{}"),
        POLAR.format(238) + lines("{}\r"),
        "Phone timestamp;RR-interval [ms]\n" + lines("2024-05-01T08:00:01.000;{}"),
        "duration,offline\n" + lines("{},false"),
        "time,rr\n" + "".join(f"{second},{value}\n" for second, value in enumerate(RR, 1000)),
    ],
)
def test_rr_intervals_in_any_usual_form(write, text):
    assert read_intervals(write(text)) == pytest.approx(RR)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "got 0 values"),
        (lines("{}", [62, 64, 61]), "not heart rates"),
        (POLAR.format(5) + "62\n64\n", "R-R mode"),
        ("812\n790\n8o5\n", "line 3: '8o5'"),
        ("812\n-790\n805\n", "line 2: '-790'"),
        ("time,rr\n08:00,812\n08:01,790\nTotal,1602\n", "line 4.*sums up"),
        ("time,pulse\n1,60\n2,61\n", "rr"),
        ("1000,812\n1001,790\n1002,805\n1003,811\n", "header"),
    ],
)
def test_what_is_not_rr_intervals_is_named(write, text, message):
    with pytest.raises(InputError, match=message):
        read_intervals(write(text))


def test_rmssd_by_hand():
    assert measure([800, 830, 790], clean=False).rmssd_ms == pytest.approx(np.sqrt((900 + 1600) / 2))


@pytest.mark.parametrize("swing", [10, 40, 120])
def test_cleaning_removes_artefacts_and_spares_real_variability(swing):
    true = 900 + swing * np.sin(np.arange(400) * 1.3) + np.random.default_rng(0).normal(0, swing / 4, 400)
    assert measure(true).artefacts == 0
    spoilt = true.copy()
    spoilt[50] *= 2  # a missed beat
    spoilt[150:152] /= 2  # an extra one
    spoilt[300:302] = 520, 1280  # an ectopic one
    expected = measure(true).rmssd_ms
    assert measure(spoilt, clean=False).rmssd_ms > 1.15 * expected
    assert measure(spoilt).rmssd_ms == pytest.approx(expected, rel=0.02)


def test_no_difference_is_taken_across_a_lost_beat(write):
    assert measure(read_intervals(write("rr\n800\n810\nNaN\n860\n850\n"))).rmssd_ms == 10


@pytest.mark.parametrize("rr", [[800, 810, 2500] * 40, [800, 840] * 4 + [60_000] + [800, 840] * 4])
def test_a_noisy_recording_gives_no_precision(rr):
    with pytest.raises(InputError, match="Check the sensor"):
        current_rmssd(rr)


@pytest.mark.parametrize(
    "cell",
    [
        "Trauma/panic attacks",
        "trauma and panic\u2011attacks",
        "trauma and/or panic attacks",
        "trauma & panic attacks",
        "Trauma. Panic attacks.",
        "trauma\uff0cpanic attacks",
        "['trauma', 'panic attacks']",
        "- trauma\n- panic attacks\u200b",
        "trauma (panic attacks); N/A",
    ],
)
def test_every_condition_in_a_cell_counts(write, cell):
    [task] = read_tasks(write(f'id,axis,difficulty,contraindications\na,x,9,"{cell}"'))
    assert task.contraindications == ("trauma", "panic_attacks")


def test_a_library_reads_alike_from_csv_and_yaml(write):
    table = write(
        "My tasks\n\nTask ID;Axis;Level;Minutes;Description;Contraindications;Regulation;Notes\n"
        "one;Working Memory;9,5;2 min;Count back;Severe dissociation, panic.;no;x\n"
        'two;"time awareness: 2; self-cognition: 1";L8;3;;none;Yes;\n'
    )
    listed = write(
        "tasks:\n- {id: one, axis: working_memory, difficulty: 9.5, duration: 2, description: Count back,\n"
        "   contraindications: [severe_dissociation, panic]}\n"
        "- {id: two, axes: {time_awareness: 2, self_cognition: 1}, difficulty: 8, duration: 3, regulation: yes}",
        "tasks.yaml",
    )
    assert read_tasks(table) == read_tasks(listed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,axis,difficulty,contrindications\na,x,9,panic", "Did you mean 'contraindications'"),
        ("id,axis,difficulty,contraindications,Contraindication 2\na,x,9,y,z", "would be ignored"),
        ("id,axis,difficulty,duration\na,x,9,2 min 30 s", "column 'duration'"),
        ("id,axis,difficulty\na,x,hard", "line 2: difficulty: 'hard' is not a level"),
        ("id,axis,difficulty\na,x,3", "difficulty is 3. Give a level from 7 to 13"),
        ("id,axis,difficulty\na,x,9\nA,x,9", "2 tasks with the id 'a'"),
        ("id,axis,difficulty\na,working memory,9\nb,workng memory,9", "Did you mean 'working_memory'"),
        ("id,axis,difficulty\na,x: 0,9", "weight above zero"),
        ("id,axis,difficulty\na,x; y,x: 9", "one for each"),
        ("id,axis,difficulty\n", "has 0 tasks"),
    ],
)
def test_a_bad_library_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        TaskLibrary(read_tasks(write(text)))


def simulate(learners, seed):
    """Rows, with learners interleaved, and each row's true chance."""
    rng, difficulty = np.random.default_rng(seed), np.linspace(-2, 2, 24)
    ability = rng.normal(0, 0.8, (learners, 1)) + rng.normal(0, 0.6, (learners, 3))
    who, items = rng.integers(learners, size=learners * 30), rng.integers(24, size=learners * 30)
    chance = expit(ability[who, items % 3] - difficulty[items])
    correct = (rng.random(len(who)) < chance).astype(int)
    return np.column_stack([who, items, items % 3, correct]).tolist(), chance


@pytest.fixture
def predict(write, tmp_path):
    def as_log(rows, name):
        return write(
            "learner,item,skill,correct\n" + "".join(",".join(map(str, r)) + "\n" for r in rows), name
        )

    def predict(rows):
        predict_log(as_log(rows, "log.csv"), as_log(simulate(100, 1)[0], "train.csv"), tmp_path / "out.csv")
        with (tmp_path / "out.csv").open() as file:
            written = list(csv.reader(file))[1:]
        assert [row[:4] for row in written] == [list(map(str, row)) for row in rows]
        return np.array([float(row[4]) for row in written])

    return predict


def test_predictions_come_close_to_the_truth(predict):
    rows, chance = simulate(60, 2)
    predicted, correct = predict(rows), [row[3] for row in rows]
    by_item = -np.array([row[1] for row in rows])
    assert roc_auc_score(correct, by_item) + 0.01 < roc_auc_score(correct, predicted)
    assert np.abs(predicted - chance).mean() < 0.11


@pytest.mark.parametrize("row", [0, 57, 130])
def test_an_answer_changes_only_that_learners_later_predictions(predict, row):
    rows, _ = simulate(6, 3)
    before = predict(rows)
    rows[row][3] ^= 1
    changed = np.flatnonzero(predict(rows) != before)
    assert len(changed)
    assert all(at > row and rows[at][0] == rows[row][0] for at in changed)


def test_new_items_new_skills_and_unanswered_rows_are_predicted(predict):
    predicted = predict([["a", 0, 0, ""], ["a", 0, 0, 1], ["a", "new", 0, 1], ["a", "newer", "other", ""]])
    assert predicted[0] == predicted[1]
    assert ((predicted > 0.3) & (predicted < 1)).all()
    assert len(predict([])) == 0


def test_a_name_is_the_same_however_it_is_typed(predict):
    clean = predict([["Zoë", 1, "café", 1], ["Zoë", 1, "café", 1]])
    assert (predict([["Zoë", 1, "café", 1], ["Zoe\u0308", "\uff11", "Cafe\u0301.", 1]]) == clean).all()


def test_a_bad_answer_leaves_the_output_alone(write):
    log, out = write("learner,item,skill,correct\na,1,1,1\na,2,1,maybe\n"), write("kept", "out.csv")
    with pytest.raises(InputError, match="line 3, column 'correct': 'maybe'"):
        predict_log(log, log, out)
    assert out.read_text() == "kept"
