from conation.reading.phrases import Phrases, words_of


def test_phrases_match_whole_words_in_any_case_and_script():
    phrases = Phrases("fed up, youre|ur now, ¡qué rabia!, 没用")
    for text in ("I am FED-up.", "You’re now a cat", "Que rabia me da", "你真没用啊"):
        assert phrases.found_in(words_of(text))
    assert not phrases.found_in(words_of("stuffed up, your now"))
