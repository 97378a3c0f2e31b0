import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import crossnet
from crossnet.answers import questions
from crossnet.answers.reading import read_links
from crossnet.data.links import Links
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError
from crossnet.readers.tables import limits, table, text


def read_pairs(source, columns=None, header=None):
    """As the pairs of a plain graph, which is the shortest way to the table reader."""
    graph = Graph("g", np.empty(0, object), Links(np.empty((0, 2), np.int64)))
    return read_links(graph, source, columns, header)


def workbook(path, **strays):
    book = Workbook()
    for row in (["source", "target"], ["a", "b"], [], ["b", "c"]):
        book.active.append(row)
    for address, value in strays.items():
        book.active[address] = value
    book.save(path)
    return path


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_thousands_of_feature_columns(tmp_path, ring, quoting):
    signs = np.random.default_rng(0).choice([-1, 1], 7000)
    values = np.outer([1, -1] * 6, signs) / 3
    features = pd.DataFrame(values, [f"n{i:02}" for i in range(12)], [f"f{i:04}" for i in range(7000)])
    features.to_csv(tmp_path / "features.csv", index_label="node", quoting=quoting)
    before = csv.field_size_limit()
    study = crossnet.make_study(ring(list(features.index)), features=tmp_path / "features.csv")
    np.testing.assert_allclose(study.graphs["graph"].features, np.sign(values), rtol=1e-6)
    assert csv.field_size_limit() == before


def test_a_row_of_a_million_cells_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("source,target" + "," * 10**6)
    with pytest.raises(CrossnetError, match="row 1: is over the limit of 1,000,000 cells"):
        read_pairs(tmp_path / "a.csv")


def test_a_workbook_ends_at_the_last_cell_that_shows_anything(tmp_path):
    pairs = read_pairs(workbook(tmp_path / "a.xlsx", XFD1048576=" "))
    assert pairs.frame.to_dict("list") == {"source": ["a", "b"], "target": ["b", "c"]}
    assert pairs.table.where(1).endswith("row 4")
    with pytest.raises(CrossnetError, match=r"row 1048576: .* over 50,000,000 cells"):
        read_pairs(workbook(tmp_path / "a.xlsx", XFD1048576="x"))


def test_a_file_that_unpacks_out_of_proportion_is_refused(tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"source,target\n" + b"a,b\n" * 10**5))
    assert len(read_pairs(tmp_path / "a.csv.gz").frame) == 10**5
    monkeypatch.setattr(limits, "SMALL_BYTES", 10**5)
    long_cells = {f"C{row}": "x" * 30_000 + str(row) for row in range(1, 200)}
    for path in (tmp_path / "a.csv.gz", workbook(tmp_path / "a.xlsx", **long_cells)):
        with pytest.raises(CrossnetError, match="unpacks to over 100 times its size"):
            read_pairs(path)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_a_table_that_memory_cannot_hold_is_refused(tmp_path, monkeypatch, ring, suffix):
    frame, path = ring(1000), tmp_path / f"a.{suffix}"
    {"xlsx": frame.to_excel, "parquet": frame.to_parquet}.get(suffix, frame.to_csv)(path, index=False)
    for module in (limits, table, text):
        monkeypatch.setattr(module, "free_memory", lambda: 200_000)
    with pytest.raises(CrossnetError, match=r"too large for the .* GB of memory that are free"):
        read_pairs(path)


def test_the_rows_of_an_answer_must_fit_in_memory(monkeypatch):
    monkeypatch.setattr(questions, "free_memory", lambda: 16 * 10**9)
    assert questions.checked_top(10**6, questions=1, candidates=10**7) == 10**6
    assert questions.checked_top(None, questions=2 * 10**6, candidates=2 * 10**6) == 10
    with pytest.raises(CrossnetError, match=r"top: 100,000,000 rows are over the limit of [\d,]+ that free"):
        questions.checked_top(10**6, questions=10**4, candidates=10**4)
