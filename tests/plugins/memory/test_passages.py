import docx
import openpyxl
import pypdf
import pytest
from fpdf import FPDF
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, RectangleObject

from conation.errors import InputError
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


def text_of(path, content=None):
    if content is not None:
        path.write_text(content)
    return "\n\n".join(body for _, body in read_passages(path))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "<tr><th><th>Basic<th>Max<tr><th>Phone<td><td><img alt=Yes src=t.png><tr><th>Seats<td>1<td><p>5|6<p>more",
            "| | Basic | Max |\n| --- | --- | --- |\n| Phone | | Yes |\n| Seats | 1 | 5\\|6 more |",
        ),
        (
            "<caption>Fares</caption><thead><tr><th rowspan=2>Zone<th colspan=2>Adult<tr><th>Peak<th>Late</thead>"
            "<tr><td rowspan=2>A<td>£3<td>£2<tr><td colspan=2>Free",
            "Fares\n| Zone | Adult Peak | Adult Late |\n| --- | --- | --- |\n| A | £3 | £2 |\n| A | Free | Free |",
        ),
        (
            "<tr><td>To<td>Days<tr><th colspan=2>Air<tr><td>Peru<td>4<tr><th colspan=2>Sea<tr><td>Peru<td>30",
            "Air\n| To | Days |\n| --- | --- |\n| Peru | 4 |\n\nSea\n| To | Days |\n| --- | --- |\n| Peru | 30 |",
        ),
        (
            "<tr><td>Plan<td colspan=2>Help<tr><td><td>Phone<td>Chat"
            "<tr><td>Max<td><i class='fa fa-check'></i><td><svg><title>✗</title><path/></svg>",
            "| Plan | Help Phone | Help Chat |\n| --- | --- | --- |\n| Max | ✓ | ✗ |",
        ),
        (
            "<tr><th>Weight<td>2 kg<tr><th>Colour<td>Red",
            "| | |\n| --- | --- |\n| Weight | 2 kg |\n| Colour | Red |",
        ),
        (
            "<thead><tr><th class=row-header><th class=column-headers-background>A</thead>"
            "<tr><th class=row-headers-background>1<td>Item<td>Price<tr><th class=row-headers-background>2<td>Tea<td>2",
            "| Item | Price |\n| --- | --- |\n| Tea | 2 |",
        ),
        (
            "<tr><td>Welcome<td><table><tr><td>Item<td>Price<tr><td>Tea<td>2</table><tr><td>Bye",
            "Welcome\n\n| Item | Price |\n| --- | --- |\n| Tea | 2 |\n\nBye",
        ),
    ],
    ids=["row headers", "merged", "groups", "icons", "no header", "google sheets", "layout"],
)
def test_every_cell_of_an_html_table_stays_under_its_headers(tmp_path, table, expected):
    assert text_of(tmp_path / "a.html", f"<h1>Prices</h1><table>{table}</table>") == expected


def test_a_wide_table_is_cut_between_rows_and_keeps_its_header(tmp_path):
    def row(word):
        return [f"{word} in the column of number {n}." for n in range(16)]

    rows = [row("Header"), *(row(f"Value {n}") for n in range(5))]
    (tmp_path / "a.html").write_text("<table>" + "".join("<tr><td>" + "<td>".join(one) for one in rows))
    lines = [body.split("\n") for _, body in read_passages(tmp_path / "a.html")]
    assert [(one[0], one[2:]) for one in lines] == [
        (f"| {' | '.join(rows[0])} |", [f"| {' | '.join(one)} |"]) for one in rows[1:]
    ]


def test_a_word_table_keeps_its_empty_and_merged_cells(tmp_path):
    word = docx.Document()
    table = word.add_table(3, 3)
    for row, cells in zip(
        table.rows, [("Plan", "Phone", "Chat"), ("Basic", "", "Yes"), ("Max",)], strict=True
    ):
        for cell, text in zip(row.cells, cells, strict=False):
            cell.text = text
    table.cell(2, 1).merge(table.cell(2, 2)).text = "Always"
    word.save(tmp_path / "a.docx")
    assert text_of(tmp_path / "a.docx") == (
        "| Plan | Phone | Chat |\n| --- | --- | --- |\n| Basic | | Yes |\n| Max | Always | Always |"
    )


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.html",
            '<a href="https://x.example/a_b?c=1&amp;d=2">Form</a>',
            "[Form](https://x.example/a_b?c=1&d=2)",
        ),
        (
            "a.html",
            '<a href="../my form.pdf">Form</a> <a href="#top">Top</a>',
            "[Form](../my%20form.pdf) Top",
        ),
        (
            "a.html",
            '<link rel=canonical href="https://x.example/help/a"><p><a href="b">Form</a>',
            "[Form](https://x.example/help/b)",
        ),
        (
            "a.md",
            "[Form][F], [f][], [f], [x] and `a[f]`\n\n# Notes\n[f]: https://x.example/f 'Title'",
            "[Form](https://x.example/f), [f](https://x.example/f), [f](https://x.example/f), [x] and `a[f]`",
        ),
        ("a.html", "<ol start=3><li>Open<ul><li>gently</ul><li>Shut</ol>", "3. Open\n   - gently\n4. Shut"),
        ("a.md", "<table><tr><th>A<th>B\n\n<tr><td><td>1</table>", "| A | B |\n| --- | --- |\n| | 1 |"),
        pytest.param("a.html", "<div>" * 2000 + "Deep", "Deep", id="never closed"),
        ("a.html", "<p># of seats: 4</p>", "\\# of seats: 4"),
        ("a.html", "<details><summary>Free?</summary>Yes.</details>", "Free?\nYes."),
    ],
)
def test_links_keep_their_addresses_and_lists_their_numbers(tmp_path, name, content, expected):
    assert text_of(tmp_path / name, content) == expected


def test_no_address_is_cut_in_two(tmp_path):
    link = "[the form](https://x.example/form?Kind=refund)"
    assert text_of(tmp_path / "a.md", f"Please fill in {link} today. " * 90).count(link) == 90


def test_a_pdf_is_read_column_by_column_with_its_rotated_text(tmp_path):
    pdf, columns = (
        FPDF(),
        ["Refunds take ten days to reach your bank.", "Parking is free for up to two hours."],
    )
    pdf.add_page()
    pdf.set_font("helvetica")
    for left, text in zip((10, 110), columns, strict=True):
        pdf.set_xy(left, 10)
        pdf.multi_cell(40, text=text, align="L")
    with pdf.rotation(90, 50, 200):
        pdf.text(50, 200, "Valid until May.")
    pdf.output(tmp_path / "a.pdf")
    assert " ".join(text_of(tmp_path / "a.pdf").split()) == " ".join([*columns, "Valid until May."])


def test_a_pdfs_form_objects_are_read_and_its_raised_digits_stay_raised(tmp_path):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    def stream(content, **entries):
        made = DecodedStreamObject()
        made.set_data(content)
        made.update(named(**entries))
        return writer._add_object(made)

    writer = pypdf.PdfWriter()
    font = named(
        Subtype=NameObject("/Type1"),
        BaseFont=NameObject("/Helvetica"),
        Encoding=NameObject("/WinAnsiEncoding"),
    )
    form = stream(
        "BT /F 12 Tf 20 100 Td (A van costs £61¹.) Tj ET".encode("cp1252"),
        Subtype=NameObject("/Form"),
        BBox=RectangleObject([0, 0, 200, 200]),
        Resources=named(Font=named(F=font)),
    )
    page = writer.add_blank_page(200, 200)
    page.update(named(Contents=stream(b"/X Do"), Resources=named(XObject=named(X=form))))
    writer.write(tmp_path / "a.pdf")
    assert read_passages(tmp_path / "a.pdf") == [("p. 1", "A van costs £61¹.")]


@pytest.mark.parametrize(
    ("page", "passage"),
    [
        ("<p>£61<sup>1</sup> from the 2<sup>nd</sup>", ("", "£61^1 from the 2nd")),
        ('<h2><a href="/pass">Pass</a></h2>Ten trips.', ("Pass", "/pass\n\nTen trips.")),
        ('<a href="/pass"><h2>Pass</h2><p>Ten trips.</p></a>', ("Pass", "/pass\n\nTen trips.")),
        ('<h2><a href="/fares#pass">Pass</a></h2>Ten trips.', ("Pass", "Ten trips.")),
    ],
)
def test_footnote_marks_and_linked_headings_keep_their_meaning(tmp_path, page, passage):
    (tmp_path / "a.html").write_text(f"<meta charset=utf-8>{page}", encoding="utf-8")
    assert read_passages(tmp_path / "a.html") == [passage]


@pytest.mark.parametrize("answer", ["# of guests: 4", "<your surname>"])
def test_an_answer_that_looks_like_markup_is_kept(tmp_path, answer):
    (tmp_path / "a.csv").write_text(f"question,answer\nWhat do I enter?,{answer}\n")
    assert read_passages(tmp_path / "a.csv") == [("What do I enter?", answer)]


def test_a_table_of_answers_without_a_header_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("Do you sell eggs?,Yes\nMay I bring a dog?,On a lead\n")
    with pytest.raises(InputError, match="Put the header question,answer above it"):
        read_passages(tmp_path / "a.csv")


def test_other_sheets_beside_one_of_answers_are_left_out(tmp_path, caplog):
    book = openpyxl.Workbook()
    staff = book.create_sheet("Staff", 0)
    for sheet, rows in [
        (book["Sheet"], [["Q", "A"], ["Dogs?", "Yes."]]),
        (staff, [["Name", "Pay"], ["Ann", 9]]),
    ]:
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_passages(tmp_path / "a.xlsx") == [("Dogs?", "Yes.")]
    assert "sheet 'Staff' has no columns named question and answer" in caplog.text


def test_a_workbooks_leading_zeros_are_kept(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Question", "Answer"])
    book.active.append(["What is your postcode?", 1234])
    book.active["B2"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    assert text_of(tmp_path / "a.xlsx") == "01234"


def test_a_workbook_of_answers_is_read_as_it_shows(tmp_path, caplog):
    book = openpyxl.Workbook()
    for row in [
        ["Our FAQ"],
        [],
        ["No.", "Category", "Questions", "Answers", "Link"],
        [1, "Fees", "What is the deposit?", 0.2],
        [2, "Fees", "What does a key cost?", 5, "https://x.example/keys"],
        [3, None, "How do I leave?", "<p>Give notice.</p>"],
        [None, None, None, "Return the key."],
        [4, None, "Is there a lift?"],
    ]:
        book.active.append(row)
    book.active["D4"].number_format, book.active["D5"].number_format = "0%", '"£"#,##0.00'
    book.create_sheet("More").append(["Q", "A"])
    book["More"].append(["Pets?", "No."])
    book.copy_worksheet(book["More"]).sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert read_passages(tmp_path / "a.xlsx") == [
        ("Fees: What is the deposit?", "20%"),
        ("Fees: What does a key cost?", "£5.00\n\nhttps://x.example/keys"),
        ("How do I leave?", "Give notice.\n\nReturn the key."),
        ("Pets?", "No."),
    ]
    assert "without an answer are left out, on line 8" in caplog.text


def test_each_row_of_another_table_keeps_its_headers(tmp_path):
    (tmp_path / "a.csv").write_text("Part,Colour,Price\nHose,,£12\n")
    assert read_passages(tmp_path / "a.csv") == [("Hose", "Part: Hose\nPrice: £12")]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.xlsx", "text"), ("a.html", "<table>" + "<tr><td rowspan=1000 colspan=1000>a<td>b" * 1000)],
    ids=["damaged", "too large"],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content):
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        text_of(tmp_path / name, content)
