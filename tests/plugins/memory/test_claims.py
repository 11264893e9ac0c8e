import pytest

from conation.reading.language import Language
from conation_plugins.memory.claims import claim
from conation_plugins.memory.words import Lexicon

LEXICON = Lexicon(Language())


def conflict(older, newer):
    first, second = claim(older, LEXICON), claim(newer, LEXICON)
    return bool(first and second and second.replaces(first))


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I live in Leeds", "I've just moved to York."),
        ("I live in York", "Actually, I now live in New York"),
        ("Ann: I work at Acme", "Ann: I'm working for Initech now"),
        ("My phone number is 0113 496 0000", "my new phone number is 0113 496 0999"),
        ("My email is a@example.com", "My email is b@example.com"),
        ("My favourite colour is green", "My favourite colour is blue"),
        ("The meeting is at 3pm", "The meeting has moved to 4pm"),
        ("I eat meat", "I don’t eat meat any more"),
        ("I am a vegetarian", "I'm no longer vegetarian"),
        ("Sam lives in Oslo", "Sam moved to Bergen"),
        ("My address is 1 High Street", "My address is 22 Park Road"),
        ("My budget is 500 pounds", "My budget has changed to 800 pounds"),
        ("My manager is Priya", "My manager is Tom"),
        ("I live in Leeds", "actually I moved to York last month"),
        ("My order number is 1001", "Actually my order number is 1002"),
    ],
)
def test_a_newer_value_conflicts(older, newer):
    assert conflict(older, newer)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I live in Leeds", "My sister lives in York"),
        ("Ann: I live in Leeds", "Bob: I live in York"),
        ("I like tea", "I like coffee"),
        ("I am allergic to peanuts", "I am allergic to shellfish"),
        ("My sister is a nurse", "My sister is tall"),
        ("My home phone is 1", "My work phone is 2"),
        ("I live in Leeds and have two cats", "I live in York"),
        ("I live in Leeds with my two cats", "I live in York"),
        ("I live in Leeds", "I live in a small flat"),
        ("I live in Leeds", "I moved to York in 2009"),
        ("I live in Leeds", "Do I live in York?"),
        ("I work at Acme", "I work at night"),
        ("The meeting is at 3pm", "The meeting is on Friday"),
        ("My address is 1 High Street", "My address is wrong"),
        ("My email is a@example.com", "my email is not working"),
        ("My phone is 0113 496 0000", "My phone is 3 years old"),
        ("My manager is Priya", "My manager is USELESS"),
        ("My doctor is Dr Patel", "My doctor is in London"),
        ("My flight is at 9", "My flight is 3 hours late"),
        ("My favourite restaurant is Luigi's", "My favourite restaurant is closed"),
        ("My order number is 1001", "My order number is 1002"),
        ("My ticket is 4411", "My ticket is 4412"),
        ("My son's name is Tom", "My son's name is Ben"),
        ("My appointment is on Monday", "My appointment is on Friday"),
        ("Order 12 was delivered", "Order 13 was delivered"),
    ],
)
def test_statements_that_can_both_hold_do_not_conflict(older, newer):
    assert not conflict(older, newer)
