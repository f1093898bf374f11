from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from napari_plast import PlastError
from napari_plast.io.screen.samples.assigning import assign_samples
from napari_plast.io.screen.samples.exclusions import exclude_fields
from napari_plast.io.screen.samples.plate_maps import fold_plate
from napari_plast.io.screen.wells import ROWS
from napari_plast.model import Channel, Field, Role, Screen, Source

TWO_PLATES = "plate1/A01 plate1/B02 plate2/A01 plate2/B02"


def make_screen(places, **known):
    fields = [
        Field(
            place, "", (Channel(Role.SIGNAL, Source(Path(place))),), plate=plate, well=well, **known
        )
        for place in places.split()
        for plate, _, well in [place.rpartition("/")]
    ]
    return Screen(tuple(fields))


@pytest.fixture
def apply_map(tmp_path):
    def apply_map(text, places=TWO_PLATES, **known):
        (tmp_path / "map.csv").write_text(text)
        return assign_samples(make_screen(places, **known), tmp_path / "map.csv")

    return apply_map


def name_all(screen):
    return " ".join(field.sample.name for field in screen.fields)


@pytest.mark.parametrize(
    "text",
    [
        "Plate 1\n,1,2\nA,X,\nB,,Y\n",
        "GFP library plate 01 (thawed)\nchecked twice\n,1,2\nA,X,\nB,,Y\n",
        "Plate,1\n\n,1,2\nA,X,\nB,,Y\n",
        "P001,1,2\nA,X,\nB,,Y\n",
        "1,1,2\nA,X,\nB,,Y\n",
        "barcode,well,protein\nplate1,A1,X\nplate1,B2,Y\n",
        "plate,barcode,well,protein\nfirst,plate1,A1,X\nfirst,plate1,B2,Y\n",
        "Plate ID;Well;Gene\n1.0;A1;X\n1,0;B2;Y\n",
        "Metadata_Plate,Metadata_Well,Metadata_Gene\n1,A1,X\n1,B2,Y\n",
        "plate,row,column,orf\n1.0,1.0,1.0,X\n1.0,2.0,2.0,Y\n",
    ],
)
def test_a_map_of_one_plate_names_no_other(apply_map, text):
    screen = apply_map(text)
    assert name_all(screen) == "X Y plate2_A01 plate2_B02"
    assert screen.notes == ("Not in the plate map, so named by well: plate2_A01, plate2_B02.",)


@pytest.mark.parametrize(
    "text", ["Layout\n,1,2\nA,X,\nB,,Y\n", "well,protein,barcode\nA1,X,ACGT\nB2,Y,TTGA\n"]
)
def test_a_map_of_no_plate_serves_all_and_says_so(apply_map, text):
    screen = apply_map(text)
    assert name_all(screen) == "X Y X Y"
    assert "all 2 plates" in screen.notes[0]


@pytest.mark.parametrize(
    ("plates", "samples"),
    [
        ("exp1_dry exp2_wet", "X [dry] X [wet]"),
        ("run_5uM run_10uM", "X [5uM] X [10uM]"),
        ("BR0011 BR0012", "X X"),
        ("plateA_6Jan2025 plateB_7Feb2025", "X X"),
    ],
)
def test_plates_of_one_map_are_conditions_if_words_tell_them_apart(apply_map, plates, samples):
    places = " ".join(f"{plate}/A01" for plate in plates.split())
    assert name_all(apply_map("well,protein\nA1,X\n", places)) == samples


def test_a_lone_plate_may_have_another_name_but_not_another_number(tmp_path):
    (path := tmp_path / "map.csv").write_text("plate,well,protein\nLibrary 3,A1,X\n")
    screen = assign_samples(make_screen("BR0011/A01"), path, by_instrument=True)
    assert name_all(screen) == "X"
    assert "is taken to be BR0011" in screen.notes[0]
    with pytest.raises(PlastError, match="they are of Library_4"):
        assign_samples(make_screen("Library_4/A01"), path, by_instrument=True)


@pytest.mark.parametrize(
    "text",
    [
        "well,condition,dose\nA1,HU,5\nA2,HU,50\n",
        "well,drug,dose\nA1,HU,5\nA2,HU,50\nA3,none,0\n",
        "Drug,1,2,3\nA,HU,HU,none\n\nDose,1,2,3\nA,5,50,0\n",
    ],
)
def test_a_map_of_treatments_alone_keeps_doses_apart(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    fields = tuple(
        Field(w, "X", (Channel(Role.SIGNAL, Source(Path(w))),), well=w) for w in ("A01", "A02")
    )
    named = name_all(assign_samples(Screen(fields), tmp_path / "map.csv"))
    assert named.lower() == "x [hu dose 5] x [hu dose 50]"


def test_a_name_merged_over_wells_names_them_all(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(path := tmp_path / "map.xlsx") as book:
        for title, names in (("Strains", ["X"]), ("Treatment", ["none", "HU"])):
            sheet, width = book.add_worksheet(title), 4 // len(names)
            sheet.write_row(0, 1, [1, 2, 3, 4])
            sheet.write_column(1, 0, "AB")
            for n, name in enumerate(names):
                sheet.merge_range(1, 1 + n * width, 2, (n + 1) * width, name)
    screen = assign_samples(make_screen("A01 B02 A03 B04"), path)
    assert name_all(screen) == "X [none] X [none] X [HU] X [HU]"


def test_a_titled_grid_fits_the_only_plate_unless_that_has_another_number(apply_map):
    grid = "Plate 1\n,2,3\nB,X,\n"
    assert name_all(apply_map(grid, "BR0011/B02")) == name_all(apply_map(grid, "B02")) == "X"
    with pytest.raises(PlastError, match=r"\(1 B02\); they are of plate2 B02"):
        apply_map(grid, "plate2/B02")


def test_a_list_gives_conditions_replicates_and_metadata(apply_map):
    screen = apply_map("well,Gene,condition,rep,Batch\nA1,X,HU,1,b\nB2,x,hu,2,c\n", "A01 B02")
    assert name_all(screen) == "X [HU] X [HU]"
    assert [(f.replicate, f.metadata) for f in screen.fields] == [
        ("1", (("Batch", "b"),)),
        ("2", (("Batch", "c"),)),
    ]


def test_a_maps_condition_does_not_replace_another(apply_map):
    text = "well,protein,condition\nA1,X,HU\n"
    assert name_all(apply_map(text, "A01", condition="60min")) == "X [HU 60min]"
    assert name_all(apply_map(text, "A01", condition="hu")) == "X [hu]"


def test_a_grid_of_conditions_serves_every_plate(apply_map):
    text = "Plate 1,1,2\nA,X\nB,,X\n\nPlate 2,1,2\nA,Y\nB,,Y\n\ncondition,1,2\nA,wt\nB,,HU\n"
    assert name_all(apply_map(text)) == "X [wt] X [HU] Y [wt] Y [HU]"


def test_sheets_of_1536_wells(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "map.xlsx") as book:
        for plate in "12":
            cells = [[f"{plate}-{row}-{n}" for n in range(1, 49)] for row in ROWS]
            pd.DataFrame(cells, ROWS, range(1, 49)).to_excel(book, sheet_name=f"Plate {plate}")
    screen = assign_samples(make_screen("1/A01 1/AF48 2/r32c48 2/AA7"), path)
    assert name_all(screen) == "1-A-1 1-AF-48 2-AF-48 2-AA-7"


@pytest.mark.parametrize(
    ("text", "places", "cause"),
    [
        ("plate,well,protein\n1,A1,X\n,B2,Y\n", TWO_PLATES, "some wells only"),
        ("plate,well,protein\n1,A1,X\n2,A1,Y\n", "A01", "images name none"),
        ("well,protein,condition\nA1,X,wt\nA01,X,HU\n", "A01", "both wt and HU"),
        (",1,2\nA,X\n\n,1,2\nA,Y\n", "A01", "both X and Y"),
        ("well,protein\nAG1,X\n", "A01", "not a well"),
        ("well,protein\nA1,\n", "A01", "no protein"),
        ("a,b\nc,d\n", "A01", "not a plate map"),
    ],
)
def test_bad_maps_name_the_cause(apply_map, text, places, cause):
    with pytest.raises(PlastError, match=cause):
        apply_map(text, places)


def test_spellings_of_a_plate():
    assert (
        len(
            set(
                map(
                    fold_plate,
                    ["1", "1.0", "1E+00", "\uff11", "001", "Plate 1", "plate_01", "P001"],
                )
            )
        )
        == 1
    )
    assert len(set(map(fold_plate, ["12", "1-2", "1-20", "102", "120", "B12", "0", ""]))) == 8
    assert name_all(assign_samples(make_screen("1/A01 1.0/A1"))) == "A01 A01"


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("plate1,A01", "plate1/A01"),
        ("1;a1;out of focus", "plate1/A01"),
        ("Plate 1 A01", "plate1/A01"),
        ("plate1_A01\nplate2-B2", "plate1/A01 plate2/B02"),
        ("plate1,A01,B02", "plate1/A01 plate1/B02"),
        ("plate9,A01", ""),
        ("Bad wells\n\nPlate,Well,why\n1.0,A01,dry\n2,B02,", "plate1/A01 plate2/B02"),
        ("A01,plate2", "plate2/A01"),
        ("barcode,row,column\nplate2,A,1", "plate2/A01"),
        ("protein,plate,well\nX,2,A01", "plate2/A01"),
        ("protein,condition\ny,HU\nX,other", "plate1/B02 plate2/B02"),
        ("protein,treatment\ny,HU\nX,other", "plate1/B02 plate2/B02"),
        ("protein,replicate\nX,rep1\nY,other", "plate1/A01 plate2/A01"),
        ("plate2", "plate2/A01 plate2/B02"),
        ("A01", "plate1/A01 plate2/A01"),
        ("protein\nA01", "plate1/A01 plate2/A01"),
        ("Y,A01", TWO_PLATES),
    ],
)
def test_excluding_wells(apply_map, tmp_path, text, gone):
    screen = apply_map("well,protein,condition,rep\nA1,X,wt,1\nB2,Y,HU,2\n")
    (tmp_path / "list.txt").write_text(text)
    left = exclude_fields(screen, tmp_path / "list.txt")
    assert [skipped.name for skipped in left.ignored] == gone.split()
    assert len(left.fields) == 4 - len(left.ignored)
    assert ("not in the screen" in left.notes[-1]) == ("other" in text or not gone)


@pytest.mark.parametrize(
    ("text", "places", "cause"),
    [
        ("plate1,A01\nplate2,B02\n", "A01 B02", "several plates"),
        ("plate,well\n1,A01\n,B02\n", TWO_PLATES, "some wells only"),
    ],
)
def test_a_well_of_a_doubtful_plate_is_not_excluded(tmp_path, text, places, cause):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(PlastError, match=cause):
        exclude_fields(assign_samples(make_screen(places)), tmp_path / "list.txt")


def test_spellings_of_a_condition(apply_map):
    text = "well,protein,condition\nA1,X,5 \u00b5M\nB2,X,5\u00a0\u03bcm.\n"
    assert len({field.sample for field in apply_map(text).fields}) == 1


@pytest.mark.parametrize(
    "text", ["dur1,2\nB\nZ\n", "Protein;well\nDUR1,2;A1\nB;\nZ;\n", "B, Z, DUR1,2"]
)
def test_excluding_proteins(tmp_path, text):
    (tmp_path / "list.txt").write_text(text)
    screen = Screen(
        tuple(Field(p, p, (Channel(Role.SIGNAL, Source(Path(p))),)) for p in ["DUR1,2", "B", "C"])
    )
    left = exclude_fields(screen, tmp_path / "list.txt")
    assert name_all(left) == "C"
    assert left.notes == ("To exclude, but not in the screen: Z.",)


def test_a_strain_to_exclude_that_became_a_date_stops_the_run(tmp_path):
    (path := tmp_path / "list.txt").write_text("1-Oct\n")
    with pytest.raises(PlastError, match=r"\(1-Oct\), as a spreadsheet makes of OCT1"):
        exclude_fields(Screen((Field("a", "OCT1"),)), path)
    assert exclude_fields(Screen((Field("a", "SEC7"),)), path).fields


def test_one_value_typed_in_two_ways_is_one_condition_and_replicate(apply_map):
    rows = ["A1;X;HU;0.5;1", "A2;X;hu.;0,50;1.0", "A3;X;HU;1;rep1", 'A4;"X\n";HU;1,000;2']
    text = "\n".join(["well;protein;condition;dose;replicate", *rows, 'A5;"Y\nZ";HU;1;02'])
    fields = apply_map(text, "A01 A02 A03 A04 A05").fields
    assert [field.condition[8:] for field in fields] == ["0,50", "0,50", "1", "1,000", "1"]
    assert [field.replicate for field in fields] == ["1", "1", "1", "02", "02"]
    assert fields[-1].protein == "Y Z"


def test_a_well_is_of_one_replicate(apply_map):
    with pytest.raises(PlastError, match="both 1 and 2 in well A1"):
        apply_map("well,protein,replicate\nA1,X,1\nA1,X,2\n", "A01")


def test_a_maps_names_go_before_those_of_files_and_its_blanks_erase_none(apply_map):
    text = "well,protein,condition,replicate\nA01,SEC7,,2\nB02,,heat,\n"
    fields = apply_map(text, "A01 B02", replicate="5").fields
    assert [field.replicate for field in fields] == ["2", "5"]


def test_a_map_renames_a_protein_only_where_it_names_one(tmp_path):
    (tmp_path / "map.csv").write_text("well,protein,condition\nA01,SEC7,dry\nB02,,wet\n")
    fields = tuple(replace(field, protein="OLD") for field in make_screen("A01 B02").fields)
    named = assign_samples(Screen(fields), tmp_path / "map.csv").fields
    assert [(f.protein, f.condition) for f in named] == [("SEC7", "dry"), ("OLD", "wet")]


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("protein,condition\nsec7,Wet\n", ["wet1", "wet2"]),
        ("protein,replicate\nSEC7,rep02\n", ["dry2", "wet2"]),
        ("protein,condition,replicate\nSEC7,dry,1\nVPH1,wet,\n", ["dry1"]),
    ],
)
def test_a_row_excludes_only_what_agrees_with_all_of_it(tmp_path, text, gone):
    (tmp_path / "list.csv").write_text(text)
    fields = [
        Field(c + r, "SEC7", (), condition=c, replicate=r) for c in ("dry", "wet") for r in "12"
    ]
    screen = exclude_fields(Screen(tuple(fields)), tmp_path / "list.csv")
    assert [skipped.name for skipped in screen.ignored] == gone
    assert len(screen.fields) == 4 - len(gone)


def test_a_grid_of_replicates_may_count_along_its_rows(apply_map):
    screen = apply_map(",1,2\nA,X,X\nB,Y,Y\nreplicate,1,2\nA,1,2\nB,rep_1,2\n", "A01 A02 B01 B02")
    assert [field.replicate for field in screen.fields] == list("1212")


def test_plates_may_be_named_by_letters(apply_map):
    screen = apply_map("A,1,2\nA,X,X\nB,1,2\nA,Y,Y\n", "A/A01 B/A01")
    assert name_all(screen) == "X Y"


@pytest.mark.parametrize(
    ("second", "names"), [("X,Y", "X [DMSO] X [rapamycin]"), ("V,W", "X V"), ("V,X", "X V")]
)
def test_the_titles_of_plates_with_the_same_strains_are_conditions(apply_map, second, names):
    text = f"Our screen\nPlate\xa01 (DMSO)\n,1,2\nA,X,Y\nPlate 2 (rapamycin)\n,1,2\nA,{second}\n"
    assert name_all(apply_map(text, "plate1/A01 plate2/A01")) == names


@pytest.mark.parametrize(
    "text",
    [
        ",1,2\nA,X,Y,DMSO\nB,X,Y,rapamycin\n",
        ",,1,2\nDMSO,A,X,Y\nrapamycin,B,X,Y\n",
        ",DMSO,rapamycin\n,1,2\nA,X,X\n",
        ",1,2\nA,X,X\n,DMSO,rapamycin\n",
    ],
)
def test_treatments_along_a_grid_are_refused(apply_map, text):
    with pytest.raises(PlastError, match="second grid titled condition"):
        apply_map(text, "A01")
    assert name_all(apply_map(text.replace("rapamycin", "smudged"), "A01")) == "X"


def test_a_row_that_names_a_field_excludes_that_field_alone(tmp_path):
    screen = Screen(tuple(replace(f, protein="X") for f in make_screen("A01 A02").fields))
    (path := tmp_path / "list.csv").write_text("protein,field\nX,A02.tif\n")
    assert [field.id for field in exclude_fields(screen, path).fields] == ["A01"]
    path.write_text("protein,site\nX,2\n")
    with pytest.raises(PlastError, match="such as A01"):
        exclude_fields(screen, path)
