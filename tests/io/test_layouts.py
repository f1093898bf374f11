import json

import numpy as np
import pytest
import zarr

from napari_plast import PlastError
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.discover import find_screen
from napari_plast.settings import InputSettings, ReadSettings

GUID = "0F1E2D3C-4B5A-6978-8796-A5B4C3D2E1F0"


def proteins(screen):
    return [field.sample.name for field in screen.fields]


def layout(screen):
    return next(note for note in screen.notes if note.startswith("Layout: "))


def reasons(screen):
    return {skipped.reason for skipped in screen.ignored}


def harmony_index(plate):
    images = "".join(
        f"<Image><ChannelID>{n}</ChannelID><ChannelName>{name}</ChannelName>"
        '<ImageResolutionX Unit="m">2E-07</ImageResolutionX></Image>'
        for n, name in enumerate(["Digital Phase Contrast", "Brightfield", "EGFP"], 1)
    )
    plates = f"<Plates><Plate><PlateID>{plate}</PlateID></Plate></Plates>"
    return f'<Data xmlns="urn:harmony">{plates}<Images>{images}</Images></Data>'


def test_harmony_takes_channels_plate_and_pixel_size_from_its_index(scope):
    scope.save("Images/r32c48f0{1|2}p01-ch{1|2|3}sk1fk1fl1.tiff")
    scope.write("Images/Index.idx.xml", harmony_index("BC77"))
    screen = scope.find()
    field = screen.fields[0]
    assert (field.id, field.plate, field.spacing.pixel_size) == ("Images/r32c48f01", "BC77", 0.2)
    assert [name[-17:-14] for name in scope.origins(field)] == ["ch3", "ch2"]
    assert "Harmony" in layout(screen)
    for word in ("ch1", "1", "digital phase contrast"):
        assert "ch1" in scope.origins(scope.find(f"--channel 'signal={word}'").fields[0])[0]
    scope.write("map.csv", "plate,well,protein\n1,AF48,SEC7\n")
    assert proteins(scope.find(plate_map=scope.folder / "map.csv")) == ["SEC7", "SEC7"]


@pytest.mark.parametrize(
    ("form", "options", "name"),
    [
        ("scan_Plate_R_p00_0_{A01|B02}f00d{1|4}", "signal=d1 --channel cell=d4", "EVOS"),
        ("{A01|B02}_02_{1_1_GFP|2_1_Bright Field}_001", "nucleus=none", "Cytation"),
    ],
)
def test_plate_readers_pair_their_channels(scope, form, options, name):
    screen = scope.save(f"{form}.tif").find(f"--channel {options}")
    assert proteins(screen) == ["A01", "B02"]
    assert [scope.numbers(field) for field in screen.fields] == [[1, 2], [3, 4]]
    assert name in layout(screen)


def test_two_measurements_of_one_plate_stay_apart(scope):
    scope.save("{untreated|rapamycin}/Images/r01c01f01p01-ch3sk1fk1fl1.tiff")
    for folder in ("untreated", "rapamycin"):
        scope.write(f"{folder}/Images/Index.idx.xml", harmony_index("BC77"))
    assert [field.plate for field in scope.find().fields] == ["rapamycin", "untreated"]
    scope.write("map.csv", "well,protein\nA01,SEC7\n")
    named = scope.find(plate_map=scope.folder / "map.csv")
    assert proteins(named) == ["SEC7 [rapamycin]", "SEC7 [untreated]"]


def test_planes_pair_by_number(scope):
    scope.save("r01c01f01p0{1|3|4}-ch1sk1fk1fl1.tiff", "r01c01f01p0{1|2|3|4}-ch2sk1fk1fl1.tiff")
    options = "--channel signal=ch1 --channel nucleus=ch2 --z "
    screen = scope.find(options + "3")
    assert [name[9:12] for name in scope.origins(screen.fields[0])] == ["p03", "p03"]
    assert "ch1 lacks plane 2" in screen.notes[0]
    with pytest.raises(PlastError, match=r"Plane 2 .* is missing"):
        scope.origins(scope.find(options + "2").fields[0])


def test_imagexpress_leaves_out_thumbnails_and_projections(scope):
    scope.save(f"{{|ZStep_1/|ZStep_2/}}run_{{B02|C03}}_s{{1|12}}_w1{{|_thumb}}{GUID}.tif")
    scope.save(f"run_{{B02|C03}}_s{{1|12}}_w2{GUID}.tif")
    scope.write("run.HTD", '"HTSInfoFile", Version 1.0\r\n"WaveName1", "FITC"\r\n"WaveName2", "TL"')
    screen = scope.find("--z 2")
    assert proteins(screen) == ["B02", "B02", "C03", "C03"]
    origins = [f"ZStep_2/run_B02_s12_w1{GUID}.tif", f"run_B02_s12_w2{GUID}.tif"]
    assert scope.origins(screen.fields[1]) == origins
    assert reasons(screen) == {
        "it is a thumbnail",
        "it is a projection of planes that are here too",
    }


def test_imagexpress_time_points(scope):
    scope.save("TimePoint_{1|2|10}/run_B02.TIF")
    assert [field.frame for field in scope.find().fields] == [0, 1, 9]
    assert scope.origins(scope.find("--time 3").fields[0]) == ["TimePoint_10/run_B02.TIF"]


def test_yokogawa(scope):
    scope.save("run_{D08|E03}_T0001F00{1|2}L01{A01Z01C01|A01Z02C01|A02Z01C02|A03Z01C01}.tif")
    scope.save("DC_CAM1.tif", "SC_BP525_CH01.tif")
    scope.write(
        "run.mes",
        '<b:S xmlns:b="urn:b"><b:Channel b:Ch="1" b:Target="488"/>'
        '<b:Channel b:Ch="2" b:Target="Lamp" b:Kind="Brightfield"/></b:S>',
    )
    (options,) = scope.advise()
    screen = scope.find(f"{options} --z 2")
    assert proteins(screen) == ["D08", "D08", "E03", "E03"]
    assert [name[-13:-4] for name in scope.origins(screen.fields[0])] == ["A01Z02C01", "A02Z01C02"]
    assert "it is a calibration image" in reasons(screen)


@pytest.mark.parametrize(
    ("name", "form", "expected", "options"),
    [
        ("ScanR", "data/{B2|C3}--W00014--P0000{1|2}--Z0000{0|1}--T00000--{GFP|Trans}", "B2 C3", ""),
        (
            "IN Cell",
            "{A - 01|B - 2}(fld {1|2} wv {Blue - FITC|TL-Brightfield - DAPI})",
            "A01 B2",
            "",
        ),
        ("MetaMorph", "{SEC7|VPH1}_{w1GFP_long|w2Trans}_s{1|2}{|_thumb}_t1", "SEC7 VPH1", ""),
        (
            "Micro-Manager",
            "{SEC7|VPH1}_1/Pos{0|1}/img_000000000_{GFP|Trans}_00{0|1}",
            "SEC7 VPH1",
            "",
        ),
        (
            "Cell-ACDC",
            "{SEC7|VPH1}/Position_{1|2}/Images/x_s01_{mNeon|phase_contr}",
            "SEC7 VPH1",
            "",
        ),
        (
            "Leica Matrix",
            "image--L00--S00--U0{0|1}--V02--J07--E00--O00--X00--Y0{0|1}--T00--Z00--C0{0|1}.ome",
            "r03c01 r03c02",
            "--channel signal=1 --channel cell=C01",
        ),
    ],
)
def test_two_samples_of_two_fields(scope, name, form, expected, options):
    screen = scope.save(f"{form}.tif").find(options)
    assert proteins(screen) == sorted(expected.split() * 2)
    assert name in layout(screen)
    for field in screen.fields:
        signal, cell = scope.origins(field)
        assert any(word in signal for word in ("GFP", "FITC", "mNeon", "C00"))
        assert any(word in cell for word in ("Trans", "TL-", "phase", "C01"))


def test_metamorph_positions_may_be_strains(scope):
    scope.save("tuesday_w{1|2}_s{1|2|3}.TIF")
    lines = {"Stage1": "SEC7_1", "Stage2": "SEC7_2", "Stage3": "VPH1_1"}
    lines |= {"WaveName1": "DIC", "WaveName2": "GFP"}
    scope.write("tuesday.nd", "".join(f'"{key}", "{text}"\n' for key, text in lines.items()))
    screen = scope.find()
    assert proteins(screen) == ["SEC7", "SEC7", "VPH1"]
    assert scope.origins(screen.fields[2]) == ["tuesday_w2_s3.TIF", "tuesday_w1_s3.TIF"]


def test_micromanager_2_names_channels_in_its_metadata(scope):
    scope.save("SEC7/Default/img_channel00{0|1}_position000_time000000000_z000.tif")
    summary = {"Summary": {"ChNames": ["BF", "GFP"]}, "Coords": {}}
    scope.write("SEC7/Default/metadata.txt", json.dumps(summary)[:-3])
    (field,) = scope.find().fields
    assert (field.protein, scope.numbers(field)) == ("SEC7", [2, 1])


def test_masks_of_cell_acdc_are_used_and_pickles_are_not(scope):
    scope.save("Position_{1|2|3}/Images/SEC7_s01_GFP.tif")
    labels = np.pad([[1, 2]], ((1, 2), (1, 1)))
    stem = str(scope.folder / "Position_{}/Images/SEC7_s01_{}")
    np.savez_compressed(stem.format(1, "segm"), labels)
    np.savez_compressed(stem.format(2, "segm"), np.array([{"masks": labels}]))
    np.savez_compressed(stem.format(3, "segm"), np.stack([labels, labels]))
    np.save(stem.format(3, "GFP_seg"), {"masks": labels})
    screen = scope.find()
    assert np.array_equal(read_field(screen.fields[0], scope.read).mask, labels)
    assert [bool(field.mask) for field in screen.fields] == [True, False, False]
    assert len(reasons(screen)) == 3


def save_zarr(path, pixels, **about):
    group = zarr.open_group(path, mode="w")
    group.create_array("0", data=pixels)
    axes = [{"name": axis, "unit": "micrometer"} for axis in "yx"]
    finest = {"path": "0", "coordinateTransformations": [{"scale": [0.1, 0.1]}]}
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": [finest]}], **about}


def test_an_ome_zarr_plate_is_known_by_its_metadata_and_brings_its_labels(tmp_path):
    zarr.open_group(tmp_path / "monday", mode="w").attrs["ome"] = {"plate": {}}
    for well in ("B/3", "AA/14"):
        save_zarr(tmp_path / f"monday/{well}/0", np.ones((4, 4)))
    save_zarr(tmp_path / "monday/B/3/0/labels/cells", 3 * np.eye(4, dtype=int))
    for source in (tmp_path, tmp_path / "monday"):
        fields = find_screen(source, InputSettings(), ReadSettings()).fields
        assert [(f.id, f.plate, f.protein, f.spacing.pixel_size) for f in fields] == [
            ("monday/AA/14/0", "monday", "AA14", 0.1),
            ("monday/B/3/0", "monday", "B3", 0.1),
        ]
    assert read_field(fields[1], ReadSettings()).mask.max() == 3


def test_a_format_that_is_not_read_is_named(scope):
    with pytest.raises(PlastError, match="Opera Flex"):
        scope.save("003004001.flex").find()


@pytest.mark.parametrize(
    ("path", "signal", "wells", "planes"),
    [
        ("imagexpress/9987_Plate_3434", "FITC", "B02 B02 B03 B03", 2),
        ("imagexpress/9987_Plate_3435", "2", "B02 B02 B03 B03", 1),
        ("imagexpress/guid-one-site", "w2", "E07", 1),
        ("yokogawa", "C02", "D08 " * 4 + "E03 " * 4 + "F08 " * 4, 4),
        ("micromanager", "Default", "A1 B2", 1),
    ],
)
def test_real_plates(real_data, path, signal, wells, planes):
    inputs = InputSettings(channels={"signal": signal})
    screen = find_screen(real_data / "microscope-files" / path, inputs, ReadSettings(time=1))
    assert proteins(screen) == wells.split()
    assert {(len(f.signal.paths), bool(f.spacing.pixel_size)) for f in screen.fields} == {
        (planes, True)
    }


@pytest.mark.parametrize("channels", ["DAPI,GFP", "{DAPI|GFP}"])
def test_nikons_jobs_name_wells_and_points(scope, channels):
    for number, place in enumerate(["B02_PointB02_0000", "B02_PointB02_0001", "F03_PointF03_0000"]):
        for at, channel in enumerate(channels.strip("{}").split("|")):
            scope.save(f"Well{place}_Channel{channel}_Seq00{number}{at}.tif")
    screen = scope.find()
    assert [(f.sample.name, f.well) for f in screen.fields] == [
        (w, w) for w in ("B02", "B02", "F03")
    ]
    assert {len(field.channels) for field in screen.fields} == {channels.count("|") + 1}
