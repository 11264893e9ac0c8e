import pytest

from conation.config import Config
from tests.benchmarks import corpus


def test_every_business_reads_and_gives_a_valid_config():
    businesses = corpus.load()
    assert {turn.act for b in businesses for turns in b.conversations for turn in turns} == set(corpus.ACTS)
    for business in businesses:
        assert len(Config.model_validate(business.config(drafted=True)).goals.items) >= 8


def test_a_wrong_label_is_refused_with_its_line(tmp_path):
    path = tmp_path / "shop.txt"
    path.write_text("goal track | track it | tool | where is it\n\nopens trak | where is it\n")
    with pytest.raises(ValueError, match=r"shop\.txt, line 3: no goal is named 'trak'"):
        corpus.read(path)
