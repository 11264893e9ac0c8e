import pytest

from conation_plugins.memory.outcomes import Outcomes, outcome_record


def outcomes(view, user, count, success=True):
    return Outcomes.fold(
        view, [outcome_record(f"{user} {n}", "direct", 0.5, success, user) for n in range(count)]
    )


def learned(view, user):
    return view.correct("direct", user, learning=False)


def test_a_user_shares_as_many_outcomes_as_the_third_busiest_and_keeps_the_rest():
    view = outcomes(outcomes(None, "ann", 30), "bo", 5)
    assert learned(view, "stranger") == (0, 0)
    view = outcomes(view, "cy", 2)
    (own, own_count), (others, others_count) = learned(view, "ann"), learned(view, "stranger")
    assert (own_count, others_count) == (34, 6)
    assert (own, others) == pytest.approx((17 / 38, 3 / 10))
    for user, count in (("ann", 30), ("bo", 5), ("cy", 2)):
        view = outcomes(view, user, count, success=False)
    assert learned(view, "ann") == pytest.approx((-own, 34))


def test_anonymous_conversations_teach_only_themselves():
    view = None
    for number in range(10):
        view = outcomes(view, f"anonymous:{number}", 3)
    assert learned(view, "stranger") == (0, 0)
    assert learned(view, "anonymous:0")[1] == 3
