import csv
import io

from wienervox.report.table import Cell, Table

TABLE = Table(
    "eer",
    "EER in %",
    "System",
    [("a_list", "male"), ("a_list", "pooled")],
    [("=1+1", [Cell("1.50", ("1.00", "2.00"), few=True), Cell("-0.25")]), ("[x]|<b>$&\n\\", [Cell("12.00"), Cell("")])],
    [("Targets", [Cell("1,234"), Cell("5")])],
)


def test_csv_has_one_number_a_cell_and_no_formula():
    assert list(csv.reader(io.StringIO(TABLE.csv()))) == [
        ["System", "a_list male", "a_list male low", "a_list male high", "a_list male too few errors", "a_list pooled"],
        ["'=1+1", "1.50", "1.00", "2.00", "yes", "-0.25"],
        ["[x]|<b>$& \\", "12.00", "", "", "", ""],
        ["Targets", "1234", "", "", "", "5"],
    ]


def test_names_stay_text_in_markdown():
    assert r"| \[x\]\|\<b\>\$\& \\ | 12.00 |  |" in TABLE.markdown().splitlines()


def test_names_stay_text_in_latex():
    lines = TABLE.latex().splitlines()
    assert r"{[}x{]}\textbar{}\textless{}b\textgreater{}\$\& \textbackslash{} & 12.00 &  \\" in lines
    assert r" & \multicolumn{2}{c}{a\_list} \\" in lines
    assert r"\caption{EER in \%}" in lines


def test_text_lines_up_its_values():
    first, second = TABLE.text(intervals=False).splitlines()[3:5]
    assert first.index(".50*") == second.index(".00")
