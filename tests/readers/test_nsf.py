import json
import zipfile

import pytest

from crossnet.errors import CrossnetError
from crossnet.readers.sets.nsf import award_files, read_investigators


def as_xml(award, *people, year=2010, amended=2010):
    investigators = "".join(
        f"<Investigator><FirstName>{first}</FirstName><LastName>Test</LastName><NSF_ID>{nsf_id}</NSF_ID>"
        f"<EmailAddress>x@example.org</EmailAddress><RoleCode>{role}</RoleCode></Investigator>"
        for first, nsf_id, role in ((*person, "Principal Investigator")[:3] for person in people)
    )
    return (
        f"<rootTag><Award><AwardID>{award}</AwardID><AwardEffectiveDate>06/30/{year}</AwardEffectiveDate>"
        f"<MaxAmdLetterDate>06/30/{amended}</MaxAmdLetterDate>{investigators}</Award></rootTag>"
    )


def as_json(award, *people, amended=2010):
    dates = {"awd_eff_date": "2010-06-30", "awd_max_amd_letter_date": f"{amended}-06-30"}
    return json.dumps({"awd_id": award, **dates, "pi": people or None})


def read(folder, records, years=None, former=True):
    with zipfile.ZipFile(folder / "2010.zip", "w") as archive:
        for name, content in records.items():
            archive.writestr(name, content)
    table, notes = read_investigators(award_files(folder).values(), years, former)
    return table.to_numpy().tolist(), notes


@pytest.mark.parametrize(("amended", "kept"), [(2009, "Ann Test"), (2011, "Bob Q. Test")])
def test_an_award_in_both_formats_counts_once_as_last_amended(tmp_path, amended, kept):
    bob = {"pi_first_name": " Bob ", "pi_mid_init": "Q", "pi_last_name": "Test", "nsf_id": "2"}
    (tmp_path / "loose").mkdir()
    (tmp_path / "loose/1.json").write_text(as_json("1", bob, amended=amended))
    rows, notes = read(tmp_path, {"1.xml": as_xml("1", ("Ann", "1"))})
    assert rows == [["1", 2010, kept]]
    assert notes == ["nsf: repeats of an award left out: 1", "nsf: awards kept: 1"]


def test_people_are_their_nsf_id_or_else_their_name(tmp_path):
    first = as_xml("1", ("Annie", "1"), ("Twin", "2"), ("Twin", "3"), ("Cy", ""), year=2009)
    second = as_xml("2", ("Ann", "1"), ("Twin", ""), ("CY", ""))
    rows, notes = read(tmp_path, {"1.xml": first, "2.xml": second, "3.xml": as_xml("3", ("Annie", ""))})
    assert [member for *_, member in rows] == [
        *("Annie Test", "Twin Test (NSF 2)", "Twin Test (NSF 3)", "CY Test"),
        *("Annie Test", "Twin Test (NSF id unknown)", "CY Test"),
        "Annie Test",
    ]
    assert "nsf: investigators without an NSF id, identified by name: 4" in notes


def test_what_is_left_out_is_counted(tmp_path):
    records = {
        "1.xml": as_xml("1", ("Ann", "1"), ("Bob", "2", "Former Co-Principal Investigator")),
        "2.xml": as_xml("2", ("Ann", "1"), year=1999),
        "3.json": as_json("3"),
        "4.json": as_json("4", {"pi_last_name": "DATA NOT AVAILABLE"}),
        "5.xml": "",
        "6.xml": as_xml("6", year="soon"),
        "7.json": "[]",
        "8.xml": "<rootTag/>",
        "__MACOSX/._1.xml": "not a record",
    }
    rows, notes = read(tmp_path, records, range(2010, 2011), former=False)
    assert rows == [["1", 2010, "Ann Test"]]
    assert {line.replace("\\", "/") for line in notes} == {
        "nsf: empty or malformed records left out, such as 2010.zip/5.xml: 4",
        "nsf: awards kept: 1",
        "nsf: awards in other years left out: 1",
        "nsf: awards without an investigator left out: 2",
        "nsf: investigators without a name left out: 1",
        "nsf: former investigators left out: 1",
    }
    assert ["1", 2010, "Bob Test"] in read(tmp_path, records)[0]


def test_placeholders_are_nobody(tmp_path):
    nobodies = [("None", "None"), ("", "NONE"), ("Unknown", "N/A"), ("-", "-"), ("To Be", "Named")]
    people = [("Lin", "Null"), ("Na", "Na"), ("Nonna", "Noner")]
    listed = [
        {"pi_first_name": first, "pi_mid_init": "None", "pi_last_name": last, "nsf_id": str(number)}
        for number, (first, last) in enumerate(nobodies + people)
    ]
    rows, notes = read(tmp_path, {"1.json": as_json("1", *listed)})
    assert [member for *_, member in rows] == ["Lin Null", "Na Na", "Nonna Noner"]
    assert "nsf: investigators without a name left out: 5" in notes


def test_a_broken_archive_is_an_error(tmp_path):
    (tmp_path / "2011.zip").write_text("<html>")
    with pytest.raises(CrossnetError, match=r"2011\.zip: cannot read"):
        read(tmp_path, {})


def test_the_real_samples(real_data):
    table, notes = read_investigators(award_files(real_data / "nsf-format").values(), None, True)
    assert list(table["member"][table["group"] == "6300063"]) == ["Given19 Family19", "Given20 Family19"]
    assert len(table) == 20
    assert notes[:2] == ["nsf: awards kept: 15", "nsf: awards without an investigator left out: 3"]
