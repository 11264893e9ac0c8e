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


@pytest.mark.parametrize(
    ("name", "content", "heading"),
    [
        ("a.md", '---\ntitle: "Refunds"\n---\nFive days.', "Refunds"),
        ("a.md", "+++\ntitle = 'Refunds'\n+++\n## Cards\nFive days.", "Refunds > Cards"),
        ("a.html", "<title>Refunds</title><p>Five days.", "Refunds"),
        ("a.md", "Five <!-- or never -->days.", ""),
        ("a.md", "# News\n## Five days.\n## Contact", "News > Five days."),
    ],
)
def test_titles_head_a_page_and_only_what_a_reader_sees_is_kept(tmp_path, name, content, heading):
    (tmp_path / name).write_text(content)
    assert read_passages(tmp_path / name) == [(heading, "Five days.")]


def test_an_embedded_image_makes_no_passages(tmp_path):
    (tmp_path / "a.md").write_text(f"![map](data:image/png;base64,{'QUJD' * 5000})")
    assert read_passages(tmp_path / "a.md") == [("", "![map]()")]


def test_a_question_stays_with_its_answer(tmp_path):
    question = "How long does it usually take for a refund to reach my bank account?"
    (tmp_path / "faq.txt").write_text(f"{question}\n\nFive days.\n\nIs delivery free?\n\nYes.")
    assert [body for _, body in read_passages(tmp_path / "faq.txt")] == [
        f"{question}\nFive days.",
        "Is delivery free?\nYes.",
    ]


def test_each_part_of_a_long_table_has_its_header(tmp_path):
    header, rows = "| Part | Price |\n|---|---|\n", [f"| No. {n} | {n} pounds |" for n in range(100)]
    (tmp_path / "a.md").write_text(header + "\n".join(rows))
    bodies = [body for _, body in read_passages(tmp_path / "a.md")]
    assert len(bodies) > 1
    assert all(body.startswith(header) for body in bodies)
    assert [row for body in bodies for row in body.removeprefix(header).split("\n")] == rows


def test_a_comment_in_a_code_block_is_no_heading(tmp_path):
    (tmp_path / "a.md").write_text("# Setup\n```sh\n# install\nmake\n```\n")
    assert read_passages(tmp_path / "a.md") == [("Setup", "```sh\n# install\nmake\n```")]


@pytest.mark.parametrize("text", ["One short sentence. " * 500, "word " * 2000, "x" * 5000])
def test_long_text_is_cut_and_none_is_lost(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    bodies = [body for _, body in read_passages(tmp_path / "a.txt")]
    assert max(map(len, bodies)) <= PASSAGE_CHARACTERS + 2
    assert "".join("".join(bodies).split()) == "".join(text.split())


MDX = """import { Tabs } from "@theme/Tabs";

# Help
<Group>
  <Accordion icon={<Dog />} title="Can I bring my dog?">
    Yes, on a lead.

    Cats must be <Badge color="red">carried</Badge>.
  </Accordion>
  <Details summary={'Setup'}>
    ```jsx
    <App title="x" />
    ```
  </Details>
</Group>
{/* to do */}
Ask us.
<Card title="Parking" description="It is free." href="/parking" />
"""


def test_the_title_of_an_mdx_component_heads_what_it_holds(tmp_path):
    (tmp_path / "a.mdx").write_text(MDX)
    assert [(heading, " ".join(body.split())) for heading, body in read_passages(tmp_path / "a.mdx")] == [
        ("Help > Can I bring my dog?", "Yes, on a lead. Cats must be carried."),
        ("Help > Setup", '```jsx <App title="x" /> ```'),
        ("Help", "Ask us. Parking It is free."),
    ]
