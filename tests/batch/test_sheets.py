"""Sheets as people save them give the same tasks as clean ones, or a sentence that says why not."""

import csv
import io
import json
import zipfile
from contextlib import closing
from datetime import datetime

import openpyxl
import pytest
from support.batches import run_batch

from iterant import UsageError
from iterant.fronts.batch.sheets import read_rows
from iterant.store.opening import open_store

HEADER = ["id", "task", "criteria", "max"]
ROWS = [
    ["007", "Name Café Müller's loaf; it costs 4 €", 'contains "bread", under 9 words', "3"],
    ["012", 'Describe the "rye",\nin two lines', "no commas", ""],
]
EXPECTED = [
    ("007", ROWS[0][1], ['contains "bread"', "under 9 words"], 3),
    ("012", ROWS[1][1], ["no commas"], 5),
]


def table(rows=(HEADER, *ROWS), separator=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def records(header=HEADER):
    return [dict(zip(header, row, strict=True)) for row in ROWS]


def json_lines(header=HEADER):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in records(header))


def workbook(rows, change=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    """What each row became: its id, task, criteria and limit, or else why it did not run."""

    def read(content, name="tasks.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        outcome, _ = run_batch(path, tmp_path / "out.jsonl", **options)
        with closing(open_store()) as store:
            return [
                (
                    row["id"],
                    store.get(row["run"]).settings["task"],
                    [criterion["text"] for criterion in row["criteria"]],
                    row["max_iterations"],
                )
                if row["run"]
                else row["reason"]
                for row in outcome.rows()
            ]

    return read


def as_numbers(sheet):
    for cell in sheet["A"][1:]:
        cell.value, cell.number_format = int(cell.value), "000"
    sheet["D2"] = 3.0


TYPED = [" ID ", "Task", "CRITERIA:", "Max_Iterations"]
SAVED = {
    "plain.csv": table(),
    "semicolons.csv": table(separator=";", end="\r\n"),
    "tabs.tsv": table(separator="\t"),
    "mark.csv": table().encode("utf-8-sig"),
    "windows.csv": table(separator=";").encode("cp1252"),
    "unicode.txt": table(separator="\t", end="\r\n").encode("utf-16"),
    "unmarked.csv": table().encode("utf-16-be"),
    "mac.csv": table(end="\r"),
    "headings.csv": table([TYPED, *ROWS]),
    "title.csv": table([["Tasks for May"], [], ["", ""], HEADER, *ROWS]),
    "hint.csv": "sep=;\n" + table(separator=";"),
    "gaps.csv": table([HEADER, [], ROWS[0], ["", " ", "", ""], ROWS[1], []]),
    "joined.csv": table([HEADER, ROWS[0]]) + "\ufeff" + table([HEADER, ROWS[1]]),
    "margins.csv": table([["", *row, ""] for row in (HEADER, *ROWS)]),
    "padded.csv": table().replace("4 €", "4 €\0\0") + "\x1a",
    "exponent.csv": table().replace(",3\n", ",3.00E+00\n"),
    "fenced.csv": f"```csv\n{table()}```\n\n",
    "plain.jsonl": json_lines(),
    "windows.jsonl": json_lines(TYPED).replace("\n", "\r\n\r\n").encode("utf-16"),
    "comments.jsonl": f"# made in May\n{json_lines()}// the end\n",
    "misnamed.csv": json_lines(),
    "array.json": "// tasks\n" + json.dumps(records(), indent=2),
    "plain.xlsx": workbook([HEADER, *ROWS]),
    "title.xlsx": workbook([["Tasks"], [], TYPED, ROWS[0], [], [*ROWS[1], "a note"]]),
    "numbers.xlsx": workbook([HEADER, *ROWS], as_numbers),
    "cover.xlsx": workbook([HEADER, *ROWS], lambda sheet: sheet.parent.create_sheet("About", 0)),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_tasks(read, name):
    assert read(SAVED[name], name) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "before", "letter"),
    [("cp1252", 70_000, "é"), ("utf-8", 65_530, "é"), ("utf-16", 32_761, "😀")],
)
def test_the_only_accent_may_be_past_or_across_the_first_64_kb(tmp_path, encoding, before, letter):
    task = "a" * before + letter
    (tmp_path / "tasks.csv").write_bytes(f"task\n{task}\n".encode(encoding))
    assert [row.cells["task"] for row in read_rows(tmp_path / "tasks.csv", ["task"])] == [task]


def other_zip():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("content.xml", "<a/>")
    return file.getvalue()


def second_sheet(sheet):
    sheet.parent.copy_worksheet(sheet)


REFUSED = {
    "is empty": b"",
    "holds no tasks": table([HEADER]),
    "no column 'task' among 'id, prompt'": "id,prompt\n1,Say hello\n",
    "two columns called 'task'": "task,Task\na,b\n",
    "not text in a known encoding": bytes(range(256)),
    "line 2 is UTF-8 and line 3 is not": "task\ncafé\n".encode() + "thé\n".encode("cp1252"),
    "old xls workbook": b"\xd0\xcf\x11\xe0" + bytes(100),
    "cannot be read as a workbook": other_zip(),
    "has tasks on the sheets": workbook([HEADER, *ROWS], second_sheet),
    r"line 3 has no criteria \(nor have 1 more\)": "task,criteria\na,no commas\nb,\nc,\n",
    "No row can be run.*line 2: Its max is '1.000'": "task,criteria,max\na,no commas,1.000\n",
    "line 2 is over 8,000,000 characters": "task\n" + "a" * 8_000_001,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_sheet_that_cannot_be_used_is_refused_before_anything_runs(read, tmp_path, cause):
    with pytest.raises(UsageError, match=cause):
        read(REFUSED[cause])
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",no commas,,,", "It has no task"),
        ("a,no commas,many,,", "Its max is 'many'"),
        ("a,no commas,0,,", "Its max is '0'"),
        ("a,no commas,,guess,", "There is no strategy 'guess'"),
        ("a,no commas,,,1", "Its id '1' is also that of line 2"),
        ("a,b,no commas,,,9", "It has 6 cells and the header has 5"),
        ('"a,no commas,,,', "Its double quotes do not pair up"),
        ("a,passes: touch made,,,", "'passes: touch made' would run a command"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_stops_no_other(read, row, cause):
    first, bad, last = read(f"task,criteria,max,strategy,id\nb,no commas,,,1\n{row}\nc,,,Ask,3\n")
    assert (first[:2], last[:2]) == (("1", "b"), ("3", "c"))
    assert bad.startswith(f"tasks.csv, line 3: {cause}")


def test_bad_lines_of_json(read):
    good = '{"id": 5, "task": "a | b", "criteria": ["no commas, ever", "under 9 words"]}'
    lines = ['{"task": "cut', "[1]", '{"task": "a", "criteria": [1]}', good]
    *bad, ran = read("\n".join(lines), "t.jsonl", reply="Good bread", max_iterations=1)
    causes = ["line 1: It is not JSON", "line 2: It is not an object", "line 3: Its criteria must"]
    assert all(cause in said for cause, said in zip(causes, bad, strict=True))
    assert ran[:2] == (5, "a | b")


def test_a_template_takes_any_column_as_text(read):
    sheet = "Product Name;max;Note\nRye;4,5;{max} {0.__class__}\n"
    template = 'Put {product_name}, {MAX} and {note} in {"a": {"b": 1}}, not {{note}}'
    ((name, task, criteria, limit),) = read(sheet, template=template, criteria="no commas")
    assert task == 'Put Rye, 4,5 and {max} {0.__class__} in {"a": {"b": 1}}, not {note}'
    assert (name, criteria, limit) == ("row-1", ["no commas"], 5)


def test_a_workbook_gives_cells_as_they_are_shown(read):
    def shape(sheet):
        sheet["A2"].number_format, sheet["B2"].number_format = "0.00", "0%"

    rows = [list("abc"), [4.5, 0.15, datetime(2024, 2, 1)], [1, "=1+1", 1], ["#DIV/0!", 1, 1]]
    shown, formula, error = read(workbook(rows, shape), template="{a} {b} {c}", strategy="ask")
    assert shown[1] == "4.50 15% 2024-02-01"
    assert "row 3: Its b is a formula with no saved value" in formula
    assert "row 4: Its a holds the error #DIV/0!" in error


def test_doubtful_rows_run_with_a_warning(read, caplog):
    sheet = "name,price,critera\nRye,3,short\nBun,,short\nTotal,3,\n"
    assert len(read(sheet, template="{name} at {price}", strategy="ask")) == 3
    assert caplog.messages == [
        "tasks.csv, line 3 has nothing under price, so its task has a gap.",
        "tasks.csv, line 4 looks like a row of totals; remove it if it is no task.",
        "tasks.csv, the column 'critera' is not read; did you mean criteria?",
    ]
