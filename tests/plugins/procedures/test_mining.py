from conation.reading.language import Language
from conation_plugins.procedures.cues import CueReader
from conation_plugins.procedures.mining import mine
from conation_plugins.procedures.procedure import Procedure, RunSteps, Step


def runs(count, *steps, success=True, user=None):
    steps = [Step(step) if isinstance(step, str) else step for step in steps]
    return [RunSteps(steps, success, user or f"user {number}") for number in range(count)]


def test_only_what_successful_runs_repeat_becomes_a_rule():
    seen = runs(3, "find", "refund", "answer") + runs(5, "guess", "answer", success=False)
    procedure = mine("refund", seen + runs(1, "odd", "end"))
    assert procedure.plan() == ["find", "refund", "answer"]
    assert (procedure.successes, procedure.failures) == (4, 5)
    assert procedure.next_action([Step("odd")]) is None


def test_a_rule_branches_on_a_result_and_reads_as_text():
    free, taken = Step("check", "free"), Step("check", "taken")
    procedure = mine("book", runs(6, free, "book") + runs(4, taken, "offer"))
    stored = Procedure.model_validate_json(procedure.model_dump_json())
    assert [stored.next_action([step]) for step in (free, taken)] == ["book", "offer"]
    assert stored.describe() == (
        "book: 10 successes, 0 failures\n"
        "To begin:\n"
        "  check [10 of 10]\n"
        "After check:\n"
        "  if its result is 'taken': offer [4 of 4]\n"
        "  otherwise: book [6 of 6]"
    )


def test_a_rule_branches_on_the_kind_of_reply_and_keeps_no_word_of_it():
    cues_of = CueReader(Language())
    yes, no = Step("book", cues=cues_of("Yes, for Zelda")), Step("release", cues=cues_of("No, Zelda is ill"))
    procedure = mine("book", runs(6, "hold", "answer", yes) + runs(4, "hold", "answer", no))
    history = [Step("hold"), Step("answer")]
    assert procedure.plan() == ["hold", "answer"]
    assert procedure.next_action(history, cues_of("nope, that is too late for me")) == "release"
    assert procedure.next_action(history, cues_of("yes please")) == "book"
    assert "zelda" not in procedure.model_dump_json().lower()


def test_a_result_label_that_few_users_met_is_never_quoted():
    seen = runs(9, "check", "book") + runs(5, Step("check", "no room for Zelda"), "offer", user="zelda")
    assert "Zelda" not in mine("book", seen).model_dump_json()


def test_an_approval_is_never_skipped_even_if_most_runs_skipped_it():
    approved = runs(1, "find", Step("sign_off", approval=True), "refund", "answer")
    procedure = mine("refund", runs(9, "find", "refund", "answer") + approved)
    assert procedure.plan() == ["find"]
    assert "Never refund before sign_off." in procedure.describe()


def test_one_user_can_neither_add_a_step_nor_lift_an_approval():
    sign_off = Step("sign_off", approval=True)
    seen = runs(3, sign_off, "refund", "answer") + runs(
        50, "refund", "gift", sign_off, "answer", user="zelda"
    )
    procedure = mine("refund", seen)
    assert procedure.plan() == ["sign_off", "refund", "answer"]
    assert "gift" not in {rule.do for rule in procedure.rules}
    assert procedure.requires == {"refund": ["sign_off"]}


def test_what_follows_an_approval_is_advised_only_once_it_is_granted():
    procedure = mine("refund", runs(3, "find", Step("sign_off", approval=True), "refund", "answer"))
    assert procedure.plan() == ["find", "sign_off", "refund", "answer"]
    assert procedure.next_action([Step("find"), Step("sign_off", "failed")]) is None


def test_a_plan_ends_even_if_the_rules_loop():
    assert mine("poll", runs(3, "poll", "poll", "poll", "poll", "answer")).plan()[0] == "poll"
