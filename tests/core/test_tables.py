import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddl_explore.core.errors import InputError
from ddl_explore.core.table_files import read_columns, read_table

ROWS = [
    ["patient_id", "code", "note"],
    ["007", "0389", "café"],
    ["8", "250.00", ""],
    ["9", "1E5", "NA"],
]
KNOWN = ("patient_id", "code")


def as_text(rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def read_rows(path):
    cells = read_table(path, known_names=KNOWN).cells
    return [list(cells.columns), *cells.to_numpy().tolist()]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (as_text(), "utf-8"),
        (as_text(), "utf-8-sig"),
        (as_text(separator="\t", end="\r\n"), "utf-16"),
        (as_text(separator=";"), "cp1252"),
        (as_text(separator="|"), "utf-8"),
        (as_text(separator=", "), "utf-8"),
        (as_text(end="\r"), "utf-8"),
        (as_text(end="\n\n,,\n"), "utf-8"),
        (as_text(end=",,\n"), "utf-8"),
        ("sep=;\n" + as_text(separator=";"), "utf-8"),
        ("Ward export, March\n\n" + as_text(), "utf-8"),
        ("Ward export,,\nMade by,me,today\n" + as_text(), "utf-8"),
        (as_text(ROWS[:2]) + as_text([ROWS[0], *ROWS[2:]]), "utf-8"),
        (as_text([[f'"{cell}"' for cell in row] for row in ROWS]), "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(write, text, encoding):
    assert read_rows(write("table.csv", text, encoding)) == ROWS


def test_gzip_excel_and_parquet_read_like_csv(tmp_path):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(as_text().encode()))
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv.gz", "t.xlsx", "t.parquet"):
        assert read_rows(tmp_path / name) == ROWS


def test_large_ids_with_gaps_never_pass_through_floats(tmp_path):
    ids = pd.array([2**62 + 1, None], dtype="Int64")
    pd.DataFrame({"id": ids, "x": [1.0, None]}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").cells.to_numpy().tolist() == [
        [str(2**62 + 1), "1"],
        ["", ""],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("patient_id,code\n", "no rows"),
        ("patient_id,code\n1,a\n2,b,c\n", "row 3: there are more cells"),
        ("patient_id,code\n1,a,x\n2,b,y\n", "row 2: there are more cells"),
        ("patient_id,code,code\n1,a,b\n", "more than one column called 'code'"),
        ("\0\1\2\3" * 9, "not a text table"),
    ],
)
def test_a_broken_table_names_its_fault(write, text, message):
    with pytest.raises(InputError, match=message):
        read_rows(write("table.csv", text))


def test_an_error_points_at_the_row_that_a_spreadsheet_shows(write):
    table = read_table(write("t.csv", "Title\n\na;b\n1;2,5\n\n3;x\n"))
    with pytest.raises(InputError, match=r"t\.csv, column 'b', row 6: 'x' is not a number"):
        table.numbers("b")


def test_a_comma_that_could_mean_thousands_is_not_guessed(write):
    table = read_table(write("t.csv", "a;b\n1,5;1,234\n1,234;12,000\n"))
    assert table.numbers("a").tolist() == [1.5, 1.234]
    with pytest.raises(InputError, match="thousands or decimals"):
        table.numbers("b")


def test_web_addresses_are_refused():
    with pytest.raises(InputError, match="not a web address"):
        read_table("http://127.0.0.1/visits.csv")


@given(st.sampled_from(",;\t"), st.data())
def test_any_quoted_cells_come_back_whole(tmp_path_factory, separator, data):
    cell = st.text("ab01 .\"é'" + separator, max_size=6).map(str.strip)
    rows = list(enumerate(data.draw(st.lists(cell, min_size=1, max_size=8))))
    path = tmp_path_factory.mktemp("table") / "t.csv"
    pd.DataFrame(rows, columns=KNOWN).to_csv(path, sep=separator, index=False)
    assert read_rows(path)[1:] == [[str(number), code] for number, code in rows]


def test_chosen_columns_keep_their_row_numbers_past_titles_and_empty_rows(write):
    table = read_columns(write("t.csv", "Title\nA,b,c\n1,x,\n  \n\n2,y,\n"), ["a", "absent"])
    assert table.cells.to_dict() == {"A": {3: "1", 6: "2"}}
    with pytest.raises(InputError, match="Row #3: Expected 3 columns, got 4"):
        read_columns(write("t.csv", "a,b,c\n1,x,\n2,y,z,w\n"), ["a"])
