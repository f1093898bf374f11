import pytest

from napari_plast import PlastError
from napari_plast.io.screen.files.manifest import read_manifest
from napari_plast.model import Role, Sample
from napari_plast.settings import InputSettings


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "m.csv").write_text(text)
        return read_manifest(tmp_path / "m.csv", InputSettings(**options))

    return read


def test_conditions_and_other_columns(read):
    screen = read("Protein,Condition,signal,OD 600\nA,wt,x/1.tif,0.5\nA,drug,y/1.tif,\n")
    assert [field.sample for field in screen.fields] == [Sample("A", "wt"), Sample("A", "drug")]
    assert [field.id for field in screen.fields] == ["x/1", "y/1"]
    assert [field.metadata for field in screen.fields] == [(("OD 600", "0.5"),), (("OD 600", ""),)]
    assert not screen.notes


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("protein,field,condition,signal\nA,1,u,a.tif\nB,1,v,b.tif\n", ["A_1", "B_1"]),
        ("protein,field,condition,signal\nA,1,u,a.tif\nA,1,v,b.tif\n", ["a", "b"]),
        ("well,gene,field,signal\nA1,X,1,a.tif\nA2,Y,1,b.tif\n", ["A1_1", "A2_1"]),
        ("protein,condition,signal\nA,u,a.tif\nA,v,a.tif\n", ["A_u_a", "A_v_a"]),
        ("protein,note,signal\nA,u,a.tif\nA,v,a.tif\n", ["a"]),
    ],
)
def test_ids_are_unique_and_do_not_depend_on_added_columns(read, text, ids):
    assert [field.id for field in read(text).fields] == ids


@pytest.mark.parametrize(
    "header", ["gene,GFP,DIC,DAPI", "protein,file,brightfield image,FileName_DNA"]
)
def test_a_column_named_after_its_channel_is_used(read, header):
    screen = read(f"{header}\nA,g.tif,d.tif,n.png\n")
    (field,) = screen.fields
    assert [source.path.name for source in field.sources.values()] == ["g.tif", "d.tif", "n.png"]
    assert screen.fields[0].channels[1].name in ("DIC", "brightfield")
    assert f"{header.split(',')[2]} as cell" in screen.notes[0]


def test_a_channels_word_over_other_text_is_metadata(read):
    (field,) = read("protein,signal,phase\nA,a.tif,log\n").fields
    assert (field.cell, field.metadata) == (None, (("phase", "log"),))


@pytest.mark.parametrize("heading", ["Pex3", "gfp"])
def test_images_without_a_role_stop_the_run_with_advice_that_works(read, heading):
    with pytest.raises(PlastError, match=f"'metadata_{heading}'"):
        read(f"protein,signal,{heading}\nA,a.tif,b.tif\n")
    (field,) = read(f"protein,signal,metadata_{heading}\nA,a.tif,b.tif\n").fields
    assert list(field.sources) == [Role.SIGNAL]


def test_the_users_word_names_a_column(read):
    screen = read("protein,signal,mCherry\nA,a.tif,b.tif\n", channels={Role.CELL: "mcherry"})
    assert screen.fields[0].cell.path.name == "b.tif"


@pytest.mark.parametrize(
    ("header", "rows", "conditions"),
    [
        ("protein,treatment,medium", "A,none,SC A,HU,SC A,HU,YPD", "none SC|HU SC|HU YPD"),
        ("protein,condition,Time (min)", "A,HU,0 A,HU,60 B,no,0", "HU 0 min|HU 60 min|no 0 min"),
        ("protein,time", "A,1 A,2 A,3", "time 1|time 2|time 3"),
        ("protein,time_h", "A,0.25 A,1440", "0.25 h|1440 h"),
        ("protein,background", "A,101 A,98 B,101 B,98", "|||"),
        ("protein,background", "A,W303 A,S288C", "W303|S288C"),
        ("protein,dose_uM,hours", "A,5, A,,5 A,,", "5 uM|hours 5|"),
        ("protein,condition,dose", "A,no,0 A,HU,5", "no|HU"),
        ("protein,strain", "A,y1 A,y2 B,y3", "y1|y2|"),
        ("well,timepoint", "A1,early A1,late", "early|late"),
        ("protein,Rapa", "A,+ A,- B,+ B,-", "Rapa +|Rapa -|Rapa +|Rapa -"),
        ("protein,group", "A,dry A,wet B,dry B,wet", "dry|wet|dry|wet"),
        ("protein,note group", "A,dry A,wet B,dry B,wet", "|||"),
        ("protein,note medium", "A,SC A,YPD B,SC B,YPD", "|||"),
        ("protein,no.,imagedBy", "A,1,KL A,2,MN B,1,KL B,2,MN", "|||"),
        ("protein,time,when", "A,10:02,1.3.2025 A,10:05,2.3.2025 B,10:09,1.3.2025", "||"),
    ],
)
def test_rows_that_differ_in_a_condition_are_not_pooled(read, header, rows, conditions):
    lines = (f"{row},{n}.tif" for n, row in enumerate(rows.split()))
    screen = read("\n".join([f"{header},signal", *lines]))
    assert "|".join(field.condition for field in screen.fields) == conditions


@pytest.mark.parametrize("heading", ["condition", "Genotype"])
def test_a_mutant_is_not_taken_for_its_gene_in_capitals(read, heading):
    with pytest.raises(PlastError, match="atg1 would be taken for ATG1"):
        read(f"protein,{heading},signal\nA,ATG1,a.tif\nA,atg1,b.tif\n")


def test_a_row_for_each_channel_is_refused(read):
    with pytest.raises(PlastError, match="a row for each Channel"):
        read("protein,Channel,file\nA,GFP,a.tif\nA,DIC,b.tif\n")


@pytest.mark.parametrize(("well", "plates"), [("A1", ["x", "y"]), ("A2", ["", ""])])
def test_barcodes_name_plates_unless_each_well_has_its_own(read, well, plates):
    screen = read(f"barcode,well,signal\nx,A1,1.tif\ny,{well},2.tif\n")
    assert [field.plate for field in screen.fields] == plates


def test_a_real_manifest_of_two_conditions(real_data):
    screen = read_manifest(real_data / "foxo1-wells" / "manifest.csv", InputSettings())
    assert {field.sample.name for field in screen.fields} == {
        "FOXO1 [untreated]",
        "FOXO1 [wortmannin]",
    }
    assert all(s.path.exists() for field in screen.fields for s in field.sources.values())


@pytest.mark.parametrize(
    ("heading", "values", "conditions"),
    [
        ("Time after rapamycin (min)", "0 30", ["0 min", "30 min"]),
        ("Time (hour)", "1 2", ["1 hour", "2 hour"]),
        ("Temperature (Celsius)", "25 37", ["25 Celsius", "37 Celsius"]),
        ("Culture medium", "SC YPD", ["SC", "YPD"]),
        ("Exp. condition", "ctrl heat", ["ctrl", "heat"]),
        ("Cell type", "HeLa U2OS", ["HeLa", "U2OS"]),
        ("siRNA ID", "s12 s13", ["s12", "s13"]),
        ("Unit", "nM uM", ["nM", "uM"]),
        ("Time of day", "9 15", ["", ""]),
        ("Exposure time (ms)", "100 200", ["", ""]),
        ("Culture", "a b", ["", ""]),
    ],
)
def test_a_heading_is_known_whatever_qualifies_it(read, heading, values, conditions):
    rows = "".join(f"A,{value},{value}.tif\n" for value in values.split())
    assert [f.condition for f in read(f"protein,{heading},signal\n{rows}").fields] == conditions


@pytest.mark.parametrize(
    ("headings", "rows", "replicates"),
    [
        ("Biological replicate,Replicate", "1,a 1,b 2,a 2,b", "1 1 2 2"),
        ("Replicate number,note", "1, 1, 2, 2,", "1 1 2 2"),
        ("date,rep", "3.1.27,1 3.1.27,2 4.1.27,1 4.1.27,2", "3.1.27 3.1.27 4.1.27 4.1.27"),
        ("date,rep", "3.1.27,1 3.1.27,2 4.1.27,3 4.1.27,4", "1 2 3 4"),
        ("date,rep", "46390.4,1 46390.5,2 46391.4,1 46391.5,2", "46390 46390 46391 46391"),
        ("date,bio rep", "3.1.27,1 3.1.27,2 4.1.27,1 4.1.27,2", "1 2 1 2"),
        ("date,rep", "3.1.27T9:00,1 3.1.27T9:00,2 3.1.27T9:30,1 3.1.27T9:30,2", "1 2 1 2"),
    ],
)
def test_technical_repeats_are_one_replicate(read, headings, rows, replicates):
    body = "".join(f"A,{row},{at}.tif\n" for at, row in enumerate(rows.split()))
    fields = read(f"protein,{headings},signal\n{body}").fields
    assert [(f.condition, f.replicate) for f in fields] == [("", r) for r in replicates.split()]


def test_a_replicate_typed_in_its_first_row_only_is_refused(read):
    with pytest.raises(PlastError, match="only some rows of A"):
        read("protein,replicate,signal\nA,1,a.tif\nA,,b.tif\n")
    assert len(read("protein,replicate,signal\nA,1,a.tif\nB,,b.tif\n").fields) == 2


def test_a_mutant_strain_is_not_taken_for_its_wild_type(read):
    with pytest.raises(PlastError, match="atg1 would be taken for ATG1"):
        read("protein,strain,signal\nA,ATG1,a.tif\nA,atg1,b.tif\n")


def test_an_image_listed_for_two_samples_is_reported(read):
    (note,) = read("protein,condition,signal\nA,u,a.tif\nA,v,a.tif\nA,v,b.tif\n").notes
    assert note.endswith("so check: a.tif.")
