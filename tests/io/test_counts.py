import io

import pandas as pd
import pytest

import lepage as lp

A, B = lp.Counts.from_abundances([5, 1, 1]), lp.Counts.from_abundances([2, 3])
AIRR = "sequence_id\tclone_id\tduplicate_count\tumi_count\n"
AIRR += "s1\t7\t2\t1\ns2\t7\t3\t1\ns3\t8\t1\t3\ns4\t9\t1\t\n"


def read(text, *arguments, **options):
    return lp.read_counts(io.StringIO(text), *arguments, **options)


@pytest.mark.parametrize(
    "text",
    [
        "5\n1\n1\n",
        "count\n5\n0\n1\n1\n",
        "species,count\noak,5\nash,1\nelm,1\n",
        "species,count\n1,5\n2,1\n3,1\n",
        "species,family,count\noak,F,2\nash,O,1\nelm,U,1\noak,F,3\n",
        "genus,species,count\nQuercus,alba,5\nAbies,alba,1\nUlmus,minor,1\n",
        "word,frequency,length\nthe,5,3\nof,1,2\na,1,1\n",
        '"","x"\n"1",5\n"2",1\n"3",1\n',
        "oak,ash,elm\n5,1,1\n",
        "frequency,species\n1,2\n5,1\n",
        "species,frequency\n2,1\n1,5\n",
        '"","Var1","Freq"\n"1",1,2\n"2",5,1\n',
        "m\tVm\n1\t2\n5\t1\n",
        "1\t2\n5\t1\n",
        "1\t2\n\n5\t1\n",
        "1 2\n2 0\n5 1\n",
        "species\noak\noak\nash\noak\noak\nelm\noak\n",
        "ash\noak\noak\noak\noak\nelm\noak\n",
        "Buffalo buffalo, buffalo now buffalo\nbuffalo again.\n",
        "# Now\nBuffalo buffalo, buffalo buffalo buffalo again.\n",
        "# Trees of the wood, as counted by the school\n# in the spring of the year\n5\n1\n1\n",
    ],
)
def test_one_sample(text):
    assert read(text) == A


@pytest.mark.parametrize(
    "text",
    [
        "# Constructed from biom file\n#OTU ID\ta\tb\ttaxonomy\n"
        "11\t5\t0\tk__X; p__Y\n12\t1\t2\tk__X\n13\t1\t3\tk__Z\n",
        '"","a","b"\n"Quercus_robur",5,0\n"Ulmus_minor",1,2\n"Abies_alba",1,3\n',
        '"","Quercus.robur","Ulmus.minor","Abies.alba"\n"a",5,1,1\n"b",0,2,3\n',
        "site,year,x,y,z,total\na,2020,5,1,1,7\nb,2021,0,2,3,5\n",
        "species,a,b\nx,5,\ny,1,2\nz,1,3\n",
        "label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3\n0.03\ta\t3\t5\t1\t1\n0.03\tb\t2\t2\t3\n",
        "Otu1,Otu2,Otu3,Num Otus,Group\n5,1,1,3,a\n0,2,3,3,b\n",
        "site,species,count\na,x,5\na,y,1\na,z,1\nb,x,2\nb,y,3\n",
        "site,species\n" + "a,x\n" * 5 + "a,y\na,z\n" + "b,x\n" * 2 + "b,y\n" * 3,
    ],
)
def test_many_samples(text):
    assert read(text) == {"a": A, "b": B}


def test_what_cannot_be_told_is_asked_for():
    table = ",a,b\nx,5,0\ny,1,2\nz,1,3\n"
    with pytest.raises(ValueError, match="`layout='samples-in-rows'`"):
        read(table)
    assert read(table, "samples-in-columns") == {"a": A, "b": B}
    assert read(table, column="b") == B
    assert list(read(table, "samples-in-rows")) == ["x", "y", "z"]
    with pytest.raises(ValueError, match="may be a histogram"):
        read("".join(f"{i},{i % 7 + 1}\n" for i in range(1, 40)))
    visits = "observer,species,count\na,x,5\na,y,1\na,z,1\nb,x,2\nb,y,3\n"
    with pytest.raises(ValueError, match="`by=`"):
        read(visits)
    assert read(visits, by="observer") == {"a": A, "b": B}


@pytest.mark.parametrize(
    "text",
    [
        "# Constructed from biom file\n#OTU ID\ta\tb\tc\ttaxonomy\n",
        "label\tGroup\tnumOtus\tOtu1\tOtu2\n",
    ],
)
def test_a_header_alone_is_not_prose(text):
    with pytest.raises(ValueError, match="no rows of values"):
        read(text)


def test_row_numbers_without_a_heading_are_not_counts():
    assert read("Otu1,Otu2,Otu3,\n5,1,1,11\n0,2,3,12\n") == {11: A, 12: B}


def test_a_faulty_cell_of_a_row_is_named_by_its_column():
    assert "column 'y'" in str(read("site,x,y\na,0,-1\nb,2,3\n")["a"])


def test_airr():
    with pytest.raises(ValueError, match="'duplicate_count', 'umi_count': name the `column=`"):
        read(AIRR)
    assert read(AIRR, column="duplicate_count") == A
    with pytest.raises(ValueError, match=r"row 5, column 'umi_count'.*missing"):
        read(AIRR, column="umi_count")
    assert read(AIRR, "labels").to_dict() == {1: 2, 2: 1}
    counts = read(AIRR.replace("s4\t9", "s4\t"), column="umi_count")
    assert counts == B and "Left out 1 row with no 'clone_id'." in counts.notes


def test_a_faulty_sample_keeps_its_message():
    samples = read("otu,a,empty,typo,gap\nx,5,0,1,0\ny,1,0,1O,\nz,1,0,2,2\n")
    assert samples["a"] == A
    errors = lp.fit_species(samples)["error"]
    assert "empty" in errors["empty"] and "'1O'" in errors["typo"] and "row 3" in errors["gap"]


def test_data_frames():
    frame = pd.DataFrame({"a": [5, 1, 1], "b": [0, 2, 3]}, ["OTU_1", "OTU_2", "OTU_3"])
    assert lp.read_counts(frame) == lp.read_counts(frame.T) == {"a": A, "b": B}
    assert list(lp.fit_species(frame)["k"]) == [3, 2]


@pytest.mark.parametrize("clone", ["clone_id", "junction"])
def test_a_cell_with_two_chains_counts_once(clone):
    clones = "AAAAABC"
    chains = {"clone_id": lambda name, _: name, "junction": lambda name, chain: name + chain}[clone]
    text = f"sequence_id\tcell_id\t{clone}\tumi_count\n" + "".join(
        f"s{i}{chain}\tcell{i}\t{chains(name, chain)}\t9\n"
        for i, name in enumerate(clones)
        for chain in ("ab" if i % 2 else "ba")
    )
    assert read(text) == A
    assert read(text, column="umi_count").n == 14 * 9


def test_one_heading_makes_no_format():
    long = "sample,junction,umi_count\na,x,5\na,y,1\na,z,1\nb,x,2\nb,y,3\n"
    assert read(long) == {"a": A, "b": B}
    wide = "gene,umi_count,junction\nx,5,0\ny,1,2\nz,1,3\n"
    assert read(wide, "samples-in-columns") == {"umi_count": A, "junction": B}
    assert list(read(AIRR.replace("\t\n", "\t0\n"), "samples-in-rows")) == ["s1", "s2", "s3", "s4"]


def test_species_and_samples_are_labels():
    assert read("species,count\n1.1,5\n1.10,1\n1e5,1\n") == A
    assert list(read("site,x,y\n1.10,5,1\n1.20,2,3\n")) == ["1.10", "1.20"]


def test_the_year_of_a_record_is_not_its_count():
    text = "species,year\n" + "oak,1990\n" * 4 + "oak,1991\nash,1991\nelm,1992\n"
    assert read(text) == A and "Not taken for counts: 'year'." in read(text).notes
    assert read("species,year,total\noak,1990,5\nash,1990,1\nelm,1991,1\n") == A
