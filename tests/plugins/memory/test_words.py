import pytest

from conation.reading.language import Language
from conation.reading.words import sentences
from conation_plugins.memory.words import Lexicon

LEXICON = Lexicon(Language())
terms = LEXICON.terms
WIDE_QUESTION, WIDE_EXCLAMATION = "\N{FULLWIDTH QUESTION MARK}", "\N{FULLWIDTH EXCLAMATION MARK}"


@pytest.mark.parametrize(
    ("text", "query", "other"),
    [
        ("मैं दिल्ली में रहता हूँ।", "दिल्ली", "दाल"),
        ("ฉันอาศัยอยู่ที่กรุงเทพ", "กรุงเทพ", "แมว"),
        ("東京に住んでいます", "東京", "猫"),
        ("أَسْكُنُ في دمشق", "اسكن", "قطة"),
        ("Au CAFÉ, Straße 5", "cafe strasse", "thé"),
    ],
)
def test_words_match_in_any_script(text, query, other):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))
    assert set(terms(other)).isdisjoint(terms(text))


@pytest.mark.parametrize("text", [f"猫の名前は{WIDE_QUESTION}", "أين أسكن؟", "¿Dónde vivo?"])
def test_a_question_in_any_script(text):
    assert LEXICON.phrasing.is_question(text)
    assert LEXICON.only_asks(text)


def test_sentences_end_at_wide_marks_and_not_within_numbers():
    parts = ["東京です。", f"本当{WIDE_QUESTION}", f"はい{WIDE_EXCLAMATION}", "It is 3.5 km."]
    assert sentences("".join(parts)) == parts
