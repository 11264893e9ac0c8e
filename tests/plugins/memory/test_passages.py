import pytest

from conation_plugins.memory.passages import PASSAGE_CHARACTERS, read_passages

EXPECTED = [
    ("Help > Refunds", "Refunds take five days.\n\nAsk at the café."),
    ("Help > Delivery", "It is free."),
]
MARKDOWN = "# Help\n## Refunds\nRefunds take five days.\n\nAsk at the café.\n\nDelivery\n---\nIt is free.\n"
HTML = """<html><head><title>x</title><style>p {}</style></head><body>
<nav>Home</nav><h1>Help</h1><h2>Refunds</h2><p>Refunds take
  <b>five</b> days.<p>Ask at the caf&eacute;.</p><script>track()</script><!-- old -->
<h2>Delivery</h2>It is free."""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", MARKDOWN.encode()),
        ("A.MD", MARKDOWN.replace("\n", " \r\n").encode("utf-8-sig")),
        ("a.md", f"---\ntitle: x\n---\n{MARKDOWN}".encode()),
        ("a.html", HTML.encode()),
        ("a.htm", HTML.encode("utf-16")),
    ],
)
def test_each_format_gives_the_same_passages(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_passages(tmp_path / name) == EXPECTED


def test_a_comment_in_a_code_block_is_no_heading(tmp_path):
    (tmp_path / "a.md").write_text("# Setup\n```sh\n# install\nmake\n```\n")
    assert read_passages(tmp_path / "a.md") == [("Setup", "```sh\n# install\nmake\n```")]


@pytest.mark.parametrize("text", ["One short sentence. " * 500, "word " * 2000, "x" * 5000])
def test_long_text_is_cut_and_none_is_lost(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    bodies = [body for _, body in read_passages(tmp_path / "a.txt")]
    assert max(map(len, bodies)) <= PASSAGE_CHARACTERS + 2
    assert "".join("".join(bodies).split()) == "".join(text.split())
