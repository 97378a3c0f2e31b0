import numpy as np
import pytest

from crossnet.data.links import is_among
from crossnet.errors import CrossnetError
from crossnet.readers.sets.download import PublicFile
from crossnet.readers.sets.mathoverflow import LAYERS, PARTS, mathoverflow
from crossnet.readers.sets.vispubs import vispubs

PAPERS = "Year,DOI,AuthorNames-Deduped\n"
VENUES = {
    "vis-authors": """Paper DOI,Author Names
10.1109/visual.1999.10189410,Ada
10.1109/visual.1999.10189410,Wei Chen 0001
10.1109/visual.1999.10189410,
10.1109/vast47406.2019.8986909,Ada
10.1109/vast47406.2019.8986909,Nan
10.0000/00000001,Ada
10.0000/00000001,Bo
""",
    "eurovis": PAPERS + "2018,a,Ada;Wei Chen 0002;Bo\n2019,b,Ada;Bo\n2020,c,Ada;Late\n",
    "chi": PAPERS + "2001,d,Bo;Cy\n2021,e,Bo;Cy\n",
    "journals": PAPERS + "2011,f,Di;Ed\n2019,g,Alone\n",
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Stand-ins for the public files, by the last part of their names."""
    monkeypatch.setattr(PublicFile, "fetch", lambda file: tmp_path / file.name.rpartition("/")[2])
    for name, text in VENUES.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return tmp_path


def rows(graph):
    return [
        (*graph.nodes[pair], time) for pair, time in zip(graph.links.pairs, graph.links.time, strict=True)
    ]


def anchored(study):
    names = {}
    for each in study.alignments:
        left, right = study.graphs[each.left].nodes, study.graphs[each.right].nodes
        assert list(left[each.pairs[:, 0]]) == list(right[each.pairs[:, 1]])
        names[each.name] = list(left[each.pairs[:, 0]])
    return names


def test_venues_are_papers_by_year_anchored_by_name(files):
    study = vispubs()
    assert rows(study.graphs["vis"]) == [("Ada", "Nan", 2019), ("Ada", "Wei Chen 0001", 1999)]
    assert rows(study.graphs["eurovis"])[:2] == [("Ada", "Bo", 2018), ("Ada", "Bo", 2019)]
    assert sorted(np.bincount(study.graphs["eurovis"].links.group)) == [1, 3]
    assert anchored(study) == {"vis--eurovis": ["Ada"], "eurovis--chi": ["Bo"]}
    assert "vis: papers without a year in their DOI left out: 1" in study.notes


def test_venues_end_together_unless_told_otherwise(files):
    assert rows(vispubs().graphs["chi"]) == [("Bo", "Cy", 2001)]
    assert "Late" not in vispubs().graphs["eurovis"].nodes
    assert rows(vispubs(2021).graphs["chi"]) == [("Bo", "Cy", 2001), ("Bo", "Cy", 2021)]
    for year, problem in ((2015, "eurovis has no paper before 2018"), ("all", "expected a year")):
        with pytest.raises(CrossnetError, match=f"^dataset.last_year: {problem}"):
            vispubs(year)


def test_mathoverflow_keeps_each_event_and_its_date(files):
    for layer in LAYERS:
        parts = ["10 2 0\n7 7 5\n", "2 10 86400", f"2 {30 if layer == 'a2q' else 4} 90000\n"]
        for part, text in zip(PARTS, parts, strict=True):
            (files / f"{layer}-{part}.txt").write_text(text)
    study = mathoverflow()
    dates = np.array(["1970-01-01", "1970-01-02", "1970-01-02T01"], "datetime64[us]")
    assert rows(study.graphs["a2q"]) == [("2", "10", dates[0]), ("2", "10", dates[1]), ("2", "30", dates[2])]
    assert [len(names) for names in anchored(study).values()] == [3, 3, 4]


def test_the_real_venues_have_the_documented_links_to_come(real_data):
    study = vispubs()
    assert [graph.size for graph in study.graphs.values()] == [6991, 2446, 2130, 1694]
    assert {graph.links.time.max() for graph in study.graphs.values()} == {2023}
    assert len(anchored(study)) == 6
    count = 0
    for links in (study.graphs[name].links for name in ("eurovis", "chi", "journals")):
        for cut in (2015, 2018, 2021):
            known, next_years = links[links.time < cut], links[(links.time >= cut) & (links.time < cut + 3)]
            first_time = np.isin(next_years.pairs, known.pairs).all(1) & ~is_among(
                next_years.keys, known.keys
            )
            count += len(np.unique(next_years.keys[first_time]))
    assert count == 763


def test_the_real_mathoverflow_has_its_published_size(real_data):
    study = mathoverflow()
    assert len({node for graph in study.graphs.values() for node in graph.nodes}) == 24818
    left_out = sum(int(note.rpartition(" ")[2].replace(",", "")) for note in study.notes)
    assert sum(len(graph.links) for graph in study.graphs.values()) + left_out == 506550
