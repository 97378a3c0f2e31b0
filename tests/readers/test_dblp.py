import gzip
import tracemalloc

import pytest

from crossnet.errors import CrossnetError
from crossnet.readers.sets.dblp import read_authors

HEAD = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE dblp SYSTEM "dblp.dtd">\n<dblp>'
RECORDS = """
<inproceedings key="conf/toy/A"><author orcid="0">Zo&euml; Test</author><author>René Test</author>
  <title>On <i>H<sub>2</sub>O</i> &amp; more</title><year>2001</year><booktitle>ToyConf</booktitle>
</inproceedings>
<article key="journals/mock/B"><author>Z. Test</author><author>Twin Test</author>
  <year>2005</year><journal> J. Mock </journal></article>
<article key="journals/mock/C"><author>Undated Test</author></article>
<proceedings key="conf/toy/2001"><editor>Editor One</editor><year>2001</year></proceedings>
<book key="books/toy/D"><editor>Editor One</editor><editor>Editor Two</editor><year>2001</year></book>
<www key="homepages/1/1"><author>Zo&euml; Test</author><author>Z. Test</author><year>2001</year></www>
<www key="homepages/1/2"><author>Twin Test 0001</author></www>
"""


def write(path, records=RECORDS):
    content = f"{HEAD}{records}</dblp>".encode("latin-1")
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("name", ["dblp.xml", "dblp.xml.gz"])
def test_authors_of_papers_only_under_their_main_names(tmp_path, name):
    table, notes = read_authors(write(tmp_path / name), None, None)
    assert table.to_numpy().tolist() == [
        [1, 2001, "Zoë Test", False],
        [1, 2001, "René Test", False],
        [2, 2005, "Zoë Test", False],
        [2, 2005, "Twin Test", True],
    ]
    assert notes == [
        "dblp: papers kept: 2",
        "dblp: papers without an author or a year left out: 2",
        "dblp: spellings replaced by the main name: 1",
    ]


@pytest.mark.parametrize(
    ("years", "venues", "kept"),
    [
        (range(2002, 2006), None, {2005}),
        (None, ["toy"], {2001}),
        (None, ["conf/toy"], {2001}),
        (None, ["toyconf", "J. Mock"], {2001, 2005}),
        (range(2002, 2006), ["toy"], set()),
    ],
)
def test_filters(tmp_path, years, venues, kept):
    assert set(read_authors(write(tmp_path / "dblp.xml"), years, venues)[0]["year"]) == kept


def test_a_mistyped_venue_gets_the_nearest(tmp_path):
    with pytest.raises(CrossnetError, match=r"dataset\.venues: 'mokc' .* Did you mean 'mock'"):
        read_authors(write(tmp_path / "dblp.xml"), None, ["toy", "mokc"])


@pytest.mark.parametrize("name", ["dblp.xml", "dblp.xml.gz"])
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_an_unfinished_download_is_an_error(tmp_path, name, share):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(CrossnetError, match=f"{name}: cannot read"):
        read_authors(path, None, None)


def test_other_xml_and_unknown_entities_are_errors(tmp_path):
    (tmp_path / "page.xml").write_text("<html><body/></html>")
    with pytest.raises(CrossnetError, match="starts with <html>"):
        read_authors(tmp_path / "page.xml", None, None)
    with pytest.raises(CrossnetError, match="&nonesuch;: line 3"):
        read_authors(write(tmp_path / "dblp.xml", "<www><author>&nonesuch;</author></www>"), None, None)


def test_memory_does_not_grow_with_what_is_left_out(tmp_path):
    def peak(copies):
        path = write(tmp_path / "dblp.xml.gz", RECORDS * copies)
        tracemalloc.start()
        _, notes = read_authors(path, range(1990, 1991), None)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert f"dblp: papers in other years left out: {2 * copies:,}" in notes
        return highest

    assert peak(200) * 1.5 > peak(2000)


def test_the_real_sample(real_data):
    table, notes = read_authors(real_data / "dblp-xml-sample/allTagsData.xml", None, None)
    assert notes[0] == "dblp: papers kept: 24"
    assert "Jonathan Lawry" not in set(table["member"])
    namesakes = set(table["member"][table["has_namesakes"]])
    assert namesakes == {"Werner Haas 0004", "Thomas Prescher 0002", "Michael Schwarz 0001"}
