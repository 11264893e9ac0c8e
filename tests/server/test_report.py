"""The page that `conation eval` writes, in Chromium."""

import csv

import pytest
from typer.testing import CliRunner

from conation_cli.commands.chat import EXAMPLE
from conation_cli.main import build_app
from tests.server.browser import PHONE

REQUESTS = [
    ("I need to change my order", "change_address"),
    ("there is a problem with my order", "return_item"),
    ("Unfortunately the understanding was incomprehensibly different regarding my order", "track_order"),
    ("something is off with the bike", "book_repair"),
    ("can you do something about the parcel", "cancel_order"),
]
BROKEN_WORDS = """() => [...document.querySelectorAll("td")].flatMap(({ firstChild: node }) =>
  [...node.data.matchAll(/\\w+/g)].filter(({ 0: word, index }) => {
    const range = new Range();
    range.setStart(node, index);
    range.setEnd(node, index + word.length);
    return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1;
  }).map(([word]) => word))"""


def test_the_curve_charges_for_handoffs_and_no_width_breaks_a_word(page, tmp_path):
    with (requests := tmp_path / "requests.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "goal"), *REQUESTS])
    arguments = ["eval", EXAMPLE / "agent.yaml", requests, "--report", report := tmp_path / "report.html"]
    assert CliRunner().invoke(build_app(), list(map(str, arguments))).exit_code == 0
    page.set_content(report.read_text())
    rows = [row.split("\t") for row in page.locator("#curve tr").all_inner_texts()[1:]]
    price, cost, wrong, questions, handoffs = rows[0]
    assert (price, questions, handoffs != "0.0%") == ("never asks", "0.00", True)
    assert float(cost) >= (10 * float(wrong[:-1]) + 4 * float(handoffs[:-1])) / 100 - 0.01
    never, own = page.locator("g", has_text=price).locator("circle"), page.locator("circle.current")
    assert never.bounding_box()["y"] < own.bounding_box()["y"], "never asking is drawn as costing more"
    for width in (320, PHONE["width"], 600, 844):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(BROKEN_WORDS) == [], width
        assert page.evaluate("document.documentElement.scrollWidth") == pytest.approx(width, abs=1)
