import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from openpyxl.cell.cell import ERROR_CODES

from crossnet.answers.reading import read_links, read_names
from crossnet.data.links import Links
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError

PAIRS = [("Zoë", "007"), ("Smith, J", "Zoë")]
PLAIN = 'source,target\nZoë,007\n"Smith, J",Zoë\n'
TABS = "source\ttarget\r\nZoë\t007\r\nSmith, J\tZoë\r\n"
AWKWARD_IDS = ["NA", "null", "007", "7", "1e3", "#5", "% 5", "Smith, J", 'say "hi"', "nan", "True", "source"]


@pytest.fixture
def write(tmp_path):
    def write(content, name="pairs.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def read_pairs(source, columns=None, header=None):
    """As the pairs of a plain graph, which is the shortest way to the table reader."""
    graph = Graph("g", np.empty(0, object), Links(np.empty((0, 2), np.int64)))
    return read_links(graph, source, columns, header)


def pairs_in(source, **settings):
    return list(map(tuple, read_pairs(source, **settings).names))


SAVED = {
    "plain": PLAIN,
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "Unicode text": TABS.encode("utf-16"),
    "cp1252": PLAIN.encode("cp1252"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "no final newline": PLAIN.rstrip(),
    "sep line": "sep=;\nsource;target\nZoë;007\nSmith, J;Zoë\n",
    "titles": 'My "best" links, by source\nExported,today\n\n' + PLAIN,
    "empty rows": 'source,target,,\n,,,\nZoë,007,,\n\n  \n"Smith, J",Zoë,,\n,,,\n',
    "empty first column": ',source,target\n,Zoë,007\n,"Smith, J",Zoë\n',
    "trailing separator in data": 'source,target\nZoë,007,\n"Smith, J",Zoë,\n',
    "case and order": ' TARGET , Source\n007 ,\xa0Zoë\nZoë, "Smith, J"\n',
    "joined files": 'source,target\nZoë,007\nsource,target\n"Smith, J",Zoë\n',
    "commented header": '# target,source\n007,Zoë\nZoë,"Smith, J"\n',
    "no header": "# From\tTo\n% more\nZoë\t007\n# a\tcomment\nSmith, J\tZoë\n",
    "aligned by spaces": '# a list of source target pairs\n  Zoë    007 \n"Smith, J"\tZoë\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_pairs(write, form):
    assert pairs_in(write(SAVED[form])) == PAIRS


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet", "frame"])
def test_ids_come_back_as_typed(tmp_path, suffix):
    frame = pd.DataFrame({"Source": AWKWARD_IDS, "note": "x", "target": AWKWARD_IDS[::-1]})
    path = tmp_path / f"pairs.{suffix}"
    {"xlsx": frame.to_excel, "parquet": frame.to_parquet}.get(suffix, frame.to_csv)(path, index=False)
    table = read_pairs(frame if suffix == "frame" else path)
    assert table.names.T.tolist() == [AWKWARD_IDS, AWKWARD_IDS[::-1]]
    assert table.frame.to_dict("list") == frame.to_dict("list")


def test_rows_are_numbered_as_an_editor_shows_them(write):
    table = read_pairs(write("Title\n\nsource,target\na,b\n\n# note\n \nc,d\n")).table
    assert table.where(1).endswith("pairs.csv, row 8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\na,b\n\nc\n", "row 4: expected 2 cells, found 1"),
        ("source,target\na,b\nSmith, J,c\n", "row 3: expected 2 cells, found 3"),
        ("source,target\na,b\n ,c\n", "row 3: a blank id"),
        ("source,target\na,1.23E+15\n", "row 2: the id '1.23E.15' was damaged"),
        ('source,target,note\na,b,"open\nc,d,e\n', "row 2: a quote is opened"),
        ('source,target\na,"b\nc,d"\n', "row 2: .* line break"),
        ('source\ttarget\n"Al" Y\tb\n', "row 2: text follows a closing quote"),
        ("source,target,Source\na,b,c\n", "two columns are headed"),
        ("source,dest\na,b\n", "no column 'target'.*columns.target"),
        ("from,to\na,b\nb,c\nfrom,to\n", "row 1: cannot tell .*columns.source.*header=false"),
        ("0,1\na,b\n", "cannot tell"),
        ("a,b\nsource,target\nb,c\n", "row 2: looks like a header"),
        ("1 2\n2 3\n#3 4\n", "row 3: '#3' .* an id or a comment"),
        ("", "empty"),
        (TABS.encode("utf-16-le"), "save it as UTF-8"),
        (gzip.compress(PLAIN.encode(), mtime=0), "save it as UTF-8"),
    ],
)
def test_bad_tables_are_refused_with_file_and_row(write, content, message):
    with pytest.raises(CrossnetError, match=f"pairs.csv.*{message}"):
        read_pairs(write(content))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet", "missing.csv"])
def test_unreadable_files_are_refused(write, tmp_path, name):
    with pytest.raises(CrossnetError, match=f"{name}: cannot read"):
        read_pairs(tmp_path / name if name == "missing.csv" else write(PLAIN, name))


def test_settings_settle_a_doubtful_first_row(write):
    path = write("to,from\na,b\n")
    assert pairs_in(path, header=False) == [("to", "from"), ("a", "b")]
    assert pairs_in(path, header=True) == [("a", "b")]
    assert pairs_in(path, columns={"source": "From", "target": "to"}) == [("b", "a")]


def test_a_headerless_list_keeps_its_first_link(write):
    table = read_pairs(write("% sym\n1 2\t5\n3 4\t6\n"))
    assert table.frame.to_dict("list") == {"source": ["1", "3"], "target": ["2", "4"], "column 3": ["5", "6"]}
    assert pairs_in(write("#a #b\n#b #c\n")) == [("#a", "#b"), ("#b", "#c")]


def test_a_frame_keeps_its_types():
    frame = pd.DataFrame({"source": [1.0, 2.0], "target": ["a", 3], "n": [5, 6]}, index=[9, 4])
    assert pairs_in(frame) == [("1", "a"), ("2", "3")]
    assert read_pairs(frame).frame.to_dict("list") == frame.to_dict("list")
    with pytest.raises(CrossnetError, match="pairs, row 1: a blank id"):
        read_pairs(pd.DataFrame({"source": ["a", None], "target": ["b", "c"]}))


@pytest.mark.parametrize("value", [1234567890123456000, pd.Timestamp("2024-09-02")])
def test_ids_that_a_workbook_has_damaged_are_refused(tmp_path, value):
    pd.DataFrame({"source": ["a", value], "target": "b"}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(CrossnetError, match=r"row 3: .* damaged"):
        read_pairs(tmp_path / "a.xlsx")


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize("value", [*ERROR_CODES, "#SPILL!", "Err:502"])
def test_error_cells_are_no_ids(tmp_path, value, suffix):
    frame, path = pd.DataFrame({"source": ["a", value], "target": "b"}), tmp_path / f"a.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_csv)(path, index=False)
    with pytest.raises(CrossnetError, match=r"row 3: .* error value"):
        read_pairs(path)


def test_a_workbook_needs_just_one_sheet_with_the_headings(tmp_path):
    path, pairs = tmp_path / "a.xlsx", pd.DataFrame(PAIRS, columns=["source", "target"])
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Read me": ["My links"]}).to_excel(writer, sheet_name="about")
        pairs.to_excel(writer, sheet_name="old")
    assert pairs_in(path) == PAIRS
    with pd.ExcelWriter(path, mode="a") as writer:
        pairs.to_excel(writer, sheet_name="new")
    with pytest.raises(CrossnetError, match="2 of its sheets"):
        read_pairs(path)


@pytest.mark.parametrize(
    "content",
    [
        "Smith, J\nAda Byron\n#5\n",
        "Node\nSmith, J\n\nAda Byron\n#5",
        '# mine\n"Smith, J"\nAda Byron\n#5\n',
        'name,node\nx,"Smith, J"\ny,Ada Byron\nz,#5\n',
    ],
)
def test_name_lists(write, content):
    assert read_names(write(content)) == ["Smith, J", "Ada Byron", "#5"]


def test_a_name_list_may_start_with_a_node_called_node(write):
    assert read_names(write("node\na\n"), header=False) == ["node", "a"]


def test_reading_imports_no_heavy_library():
    heavy = "{'torch', 'dgl', 'networkx', 'hydra', 'pytorch_lightning', 'wandb'}"
    code = f"import sys, crossnet.readers.graphs.objects; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
