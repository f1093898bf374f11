import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_plast import PlastError
from napari_plast.io.screen.discover import find_screen
from napari_plast.io.screen.names.file_patterns import parse_by_pattern
from napari_plast.settings import InputSettings, ReadSettings

AWKWARD = ["OCT1", "DUR1,2", "IMP2'", "MF(ALPHA)1", "YCL057C-A", "NA", "Sør.1"]


def find(folder, names, **inputs):
    for name in names.split() if isinstance(names, str) else names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return find_screen(folder, InputSettings(**inputs), ReadSettings())


@pytest.mark.parametrize(
    "layout",
    [
        "{p}_{c}.png",
        "ChrI/{p}_ver00-A-2000ms_{c}.PNG",
        "a b/c.d/{p} 01 {c}.tiff",
        "{p}-{c}.ome.tif",
        "{c}/{p}.tif",
        "{c}/{p}_1_{c}.tif",
        "{p}/img_001_{c}.png",
        "{p}/{c}.png",
        "{p}/{c}/1.png",
        "{c}_{p}.png",
        "{p}/f1_{c}.png",
        "nucleus/{p}_{c}.png",
    ],
)
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_plain_layouts_need_no_option(tmp_path, layout, case):
    names = [layout.format(p=p, c=case(c)) for p in AWKWARD for c in ("gfp", "dic", "dapi")]
    screen = find(tmp_path, [*names, "notes.txt", ".hidden/X_GFP.png", "._X_GFP.png"])
    assert sorted(field.protein for field in screen.fields) == sorted(AWKWARD)
    for field in screen.fields:
        assert field.nucleus.path == tmp_path / layout.format(p=field.protein, c=case("dapi"))
    assert not screen.incomplete


def test_the_ucsf_oddities(tmp_path):
    sets = {
        "A_ver00": "GFP DIC DAPI",
        "A_ver01": "GFP DIC DAPI",
        "B_ver00": "GFP DIC",
        "C_ver00": "GFP DIC DAPI",
    }
    names = [f"ChrII/{stem}_{word}.png" for stem, words in sets.items() for word in words.split()]
    screen = find(
        tmp_path, [*names, "ChrII/C_ver00_RFP_colocSPB.png", "ChrII/C_ver00_GFP_colocSPB.png"]
    )
    assert [field.protein for field in screen.fields] == ["A", "A", "C"]
    assert [(s.name, s.reason) for s in screen.incomplete] == [
        ("ChrII/B_ver00", "it has no nucleus image")
    ]
    assert len(screen.ignored) == 2


def test_masks_join_their_fields(tmp_path):
    screen = find(
        tmp_path, "A_GFP.png A_DIC.png A_DIC_cp_masks.png B_GFP.png B_DIC.png masks/B.png"
    )
    assert [field.mask.path.name for field in screen.fields] == ["A_DIC_cp_masks.png", "B.png"]


def test_a_signal_alone_and_no_signal(tmp_path):
    screen = find(tmp_path / "a", "cell_wall-A.png B_1.png B_2.png C.png")
    assert [field.protein for field in screen.fields] == ["B", "B", "C", "cell_wall-A"]
    with pytest.raises(PlastError, match="--channel signal=ch1"):
        find(tmp_path / "b", "A_ch1.png A_ch2.png")


@pytest.mark.parametrize(
    ("names", "proteins"),
    [
        ("P23_GFP.png P24_GFP.png P25_GFP.png", "P23 P24 P25"),
        ("ChrI/P01_ver00_GFP.png ChrII/P02_ver00_GFP.png", "P01 P02"),
        ("rep1/A01_GFP.png rep2/A01_GFP.png", "A01 A01"),
        ("A01/f1_GFP.png B02/f1_GFP.png", "A01 B02"),
    ],
)
def test_names_that_look_like_wells(tmp_path, names, proteins):
    assert [field.protein for field in find(tmp_path, names).fields] == proteins.split()


def test_the_same_well_of_two_plates_is_two_strains(tmp_path):
    screen = find(tmp_path, "monday/A01_GFP.png tuesday/A01_GFP.png")
    assert [field.protein for field in screen.fields] == ["monday_A01", "tuesday_A01"]


def test_channels_pair_by_name_even_with_exposure_times(tmp_path):
    names = "A_1_GFP_200ms.png A_1_DIC_10ms.png A_2_GFP_200ms.png A_3_DIC_10ms.png"
    screen = find(tmp_path, names, pattern="{protein}_{field}_{channel}_*.png")
    assert [field.cell.path.name for field in screen.fields] == ["A_1_DIC_10ms.png"]
    assert len(screen.incomplete) == 2


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{gene}.png", "unknown placeholder"),
        ("{protein.png", "brace"),
        ("*.png", "no protein"),
        ("{protein}.tif", "fits"),
    ],
)
def test_bad_patterns(tmp_path, pattern, cause):
    with pytest.raises(PlastError, match=cause):
        find(tmp_path, "A_GFP.png", pattern=pattern)


WORDS = st.text("ABYZ019é,'()[]+$-_. ", min_size=1, max_size=8)


@given(protein=WORDS, number=st.integers(0, 999), channel=st.sampled_from(["GFP", "dic", "w2"]))
def test_a_pattern_gives_back_what_was_put_in(protein, number, channel):
    path = f"top/{protein}/x_{number}_{channel}.TIFF"
    (name,) = parse_by_pattern([path], "{protein}/*_{field}_{channel}.tif", {"nucleus": "w2"})
    assert (name.protein, name.channel) == (protein, channel)
    assert name.key == f"top/{protein}/x_{number}"


@given(
    st.lists(st.from_regex(r"Y[A-P][LR][0-9]{3}[WC](-A)?", fullmatch=True), min_size=1, unique=True)
)
def test_plain_names_pair_whatever_the_orf(orfs):
    with tempfile.TemporaryDirectory() as folder:
        screen = find(
            Path(folder), [f"{orf}_v1_{word}.png" for orf in orfs for word in ("GFP", "DIC")]
        )
    assert sorted(field.protein for field in screen.fields if field.cell) == sorted(orfs)


@given(st.sampled_from(["protein,well", "signal", "protein,signal\n,a.png", "protein,signal\nA,"]))
def test_manifests_without_a_field_are_refused(text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "m.csv")).write_text(text)
        with pytest.raises(PlastError, match=r"m\.csv"):
            find_screen(path, InputSettings(), ReadSettings())


def test_every_form_of_a_manifest_and_a_catalog_is_read_alike(tmp_path):
    import xlwt

    from napari_plast.annotations.catalog import read_catalog

    table = pd.DataFrame({"protein": AWKWARD, "plate": "001", "compartment": "bud neck"})
    table["signal"] = [f"images/{name}_GFP.png" for name in AWKWARD]
    for name in ("clean.csv", "a.csv.gz", "a.csv.zip"):
        table.to_csv(tmp_path / name, index=False)
    table.to_csv(tmp_path / "a.tsv", sep="\t", index=False, encoding="utf-16")
    table.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    table.to_parquet(tmp_path / "a.parquet")
    typed = (
        (table + " ")
        .rename(columns={"protein": "PROTEIN", "signal": "Signal"})
        .to_csv(sep=";", index=False)
        .replace("/", "\\")
    )
    (tmp_path / "a.txt").write_text(
        "My screen\n\n" + typed.replace("\n", "\r\n;;;\r\n"), "utf-8-sig"
    )
    sheet = (book := xlwt.Workbook()).add_sheet("screen")
    for row, cells in enumerate([table.columns, *table.to_numpy()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "a.xls")

    def read(path):
        return find_screen(path, InputSettings(), ReadSettings()), read_catalog([path]).members

    screen, members = read(tmp_path / "clean.csv")
    assert {(field.protein, field.plate) for field in screen.fields} == {
        (p, "001") for p in AWKWARD
    }
    assert members == {"bud neck": set(AWKWARD)}
    for path in tmp_path.glob("a.*"):
        assert read(path) == (screen, members), path.name


def test_a_folder_that_cannot_be_opened_is_listed(scope, monkeypatch):
    def scan(path, scandir=os.scandir):
        if path.endswith("VPH1"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    scope.save("{SEC7|VPH1}/1_GFP.tif")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scan)
        (left,) = scope.find().ignored
    assert (left.name, left.reason) == ("VPH1", "the folder cannot be opened (Permission denied)")
