"""Files as microscopes wrote them give the answers that their sources state."""

import runpy

import numpy as np
import pytest
import tifffile

from napari_plast.io.images.read import read_field
from napari_plast.io.screen.discover import find_screen
from napari_plast.settings import InputSettings, ReadSettings


@pytest.fixture
def find(real_data):
    def find(path, signal=None, time=1, **inputs):
        inputs.setdefault("channels", {"signal": signal} if signal else {})
        source = real_data / "microscope-files" / path
        return find_screen(source, InputSettings(**inputs), ReadSettings(time=time))

    return find


@pytest.mark.parametrize(
    ("path", "signal", "count", "channels", "unused", "spacing"),
    [
        ("nd2/example-cerevisiae.nd2", None, 1, "FITC BP,cell DIC", 0, (0.108, None)),
        (
            "nd2/example-multichannel.nd2",
            None,
            1,
            "FITC BP,nucleus DAPI,marker TRITC BP",
            1,
            (0.323, None),
        ),
        ("nd2/example-zstack.nd2", None, 1, "FITC BP", 0, (0.323, 6)),
        ("nd2/example-timelapse.nd2", None, 1, "GFP 488 nm", 0, (0.325, None)),
        (
            "nd2/dims_z5t3c2y32x32.nd2",
            None,
            1,
            "Widefield Green,marker Widefield Red",
            0,
            (0.652, 1),
        ),
        ("nd2/cluster.nd2", "1", 1, "5-FAM/pH 9.0,marker FM4-64/2% CHAPS", 0, (0.168, 0.5)),
        ("nd2/cluster.nd2", "2", 1, "FM4-64/2% CHAPS", 1, (0.168, 0.5)),
        ("lif/PR2729_frameOrderCombinedScanTypes.lif", "1", 4, "", 4, (3.968, 6.228)),
        ("deltavision/toxo.dv", "525", 1, "525 nm", 1, (0.133, 0.3)),
        ("czi/WellD6-7_S2.czi", None, 2, "AF488", 0, (0.1, None)),
        ("czi/DAPI_GFP.czi", None, 1, "GFP,nucleus DAPI", 0, (None, None)),
        ("czi/tiles_time_z.czi", "Ch1", 4, "Ch1 ATTO 488,cell T PMT", 0, (1.661, 4)),
        (
            "czi/3T-4C-3Z-2pos.czi",
            "AF488",
            2,
            "AF488,nucleus DAPI,marker AF647,marker AF568",
            0,
            (0.62, 2.54),
        ),
        ("ndtiff/channels", None, 1, "FITC,nucleus DAPI", 0, (None, None)),
        ("ndtiff/positions", None, 3, "", 0, (None, None)),
        ("ome-zarr/test_image_cyx.zarr", "2", 1, "channel2,mask ", 1, (0.5, None)),
        ("metamorph", "488", 2, "Conf488", 4, (None, 3)),
        (
            "imagexpress/9987_Plate_3434",
            "DAPI",
            4,
            "DAPI,marker FITC,marker Texas Red",
            0,
            (1.367, 3),
        ),
        ("yokogawa", "488", 12, "488", 12, (0.325, 3)),
        ("imagej/xyc_16bit__nup_nuclei.tif", "1", 1, "", 1, (None, None)),
    ],
)
def test_fields_channels_and_spacing(find, path, signal, count, channels, unused, spacing):
    screen = find(path, signal)
    assert (len(screen.fields), screen.incomplete) == (count, ())
    for field in screen.fields:
        assert ",".join(f"{c.role} {c.name}" for c in field.channels) == f"signal {channels}"
        assert field.spacing == pytest.approx((spacing[0], *spacing), abs=1e-3)
    assert sum("has no role" in skipped.reason for skipped in screen.ignored) == unused


def test_a_scenes_own_well_goes_before_the_one_in_its_files_name(find, tmp_path):
    (tmp_path / "map.csv").write_text("well,protein\nD6,SEC7\nD7,VPH1\n")
    fields = find("czi/WellD6-7_S2.czi", plate_map=tmp_path / "map.csv").fields
    assert [(f.sample.name, f.well) for f in fields] == [("SEC7", "D6"), ("VPH1", "D7")]


@pytest.mark.parametrize(("folder", "time"), [("channels", 3), ("positions", 1)])
def test_ndtiffs_planes_are_those_that_its_pages_say(find, folder, time):
    fields = find(f"ndtiff/{folder}", time=time).fields
    with tifffile.TiffFile(fields[0].signal.path) as file:
        pages = [(p.tags.valueof("MicroManagerMetadata")["Axes"], p.asarray()) for p in file.pages]
    wanted = [
        plane for at, plane in pages if at == {"channel": "FITC", "time": 2} or "position" in at
    ]
    assert np.array_equal([read_field(f, ReadSettings(time=time)).signal for f in fields], wanted)
    assert len({field.sample for field in fields}) == 1


def test_harmonys_index_names_six_channels(scope, real_data):
    folder = real_data / "microscope-files/harmony"
    scope.save(*(folder / "listing.txt").read_text().split()[1:])
    scope.write("Index.idx.xml", (folder / "Index.idx.xml").read_bytes())
    screen = scope.find("--channel signal=4")
    (field,) = screen.fields
    names = ["Alexa 488", "Brightfield high", "Alexa 568", "Alexa 647"]
    assert ([channel.name for channel in field.channels], len(screen.ignored)) == (names, 2)


def test_leicas_matrix_and_cell_acdcs_folder(make_scope, real_data, tmp_path):
    def save(name):
        listed = (real_data / f"microscope-files/{name}/listing.txt").read_text().split()
        return make_scope(tmp_path / name).save(*(n for n in listed if n.endswith(".tif")))

    fields = save("leica-matrix").find("--channel signal=C01").fields
    assert [field.well for field in fields] == ["r01c01"] * 2
    scope = save("cell-acdc")
    for path in (real_data / "microscope-files/cell-acdc").glob("ASY*"):
        scope.write(scope.names[1].rpartition("/")[0] + f"/{path.name}", path.read_bytes())
    (field,) = scope.find().fields
    assert list(field.sources) == ["signal", "cell", "marker_mKate", "mask"]
    assert field.spacing == (0.060352, 0.060297, 0.285714)


def test_a_real_experiment_with_a_dye(find):
    screen = find("../git1-vacuole", channels={"signal": "2", "marker": "1"})
    conditions = ["9ArrD", "9ArrD Aly2", "9ArrD Rod1", "WT"]
    assert [field.sample for field in screen.fields] == [
        ("Git1", c) for c in conditions for _ in range(4)
    ]
    assert {tuple(field.sources) for field in screen.fields} == {("signal", "marker_channel1")}


@pytest.mark.parametrize(
    ("case", "options", "expected", "unused"),
    [
        ("linked_positions", "", "NUP49 11 12, SEC63 31 32, TOM70 21 22", 0),
        ("linked_channels", "", "NUP49 1 2", 0),
        ("scene_channel_order", "", "NUP49 1 2, NUP49 4 3", 0),
        ("scenes_of_two_sizes", "", "NUP49 3 4, NUP49 5 6, NUP49 7 8", 1),
        ("plate_in_one_file", "", "NUP49 1 2, TOM70 3 4, SEC63 5 6", 0),
        ("opera_missing_plane", "signal=ch1 --channel nucleus=ch2 --z 3", "r01c01 13 23", 0),
        ("dic_at_one_plane", "signal=GFP --z 2", "NUP49 12 23", 0),
        ("title_in_slice_labels", "signal=1", "NUP49 1", 1),
        ("cellpose_seg_npy", "", "NUP49 1 2", 1),
        ("acdc_positions", "", "NUP49 1 2, NUP49 1 2, TOM70 1 2, TOM70 1 2", 0),
        ("channels_last", "signal=1 --channel cell=2", "NUP49 1 2", 0),
        ("incell_names", "", "A01 1 2, A01 3 4, B02 5 6, B02 7 8", 0),
        ("imagexpress_one_channel", "", "B05 3, B05 1, D05 7, D05 5", 4),
        (
            "micromanager_planes",
            "signal=GFP --z 3",
            "NUP49 3 6, NUP49 9 12, TOM70 15 18, TOM70 21 24",
            0,
        ),
        ("harmony_two_plates", "signal=ch1", "P001_r01c01 1, P002_r01c01 3", 2),
        ("metamorph_names", "", "NUP49 1 5, NUP49 3 7, TOM70 9 13, TOM70 11 15", 8),
        ("scanr_planes", "signal=GFP --z 2", "B2 3 4, B2 7 8", 0),
    ],
)
def test_inputs_that_other_tools_misread(
    make_scope, real_data, tmp_path, case, options, expected, unused
):
    """The first pixel of each plane is a number that tells which plane it is."""
    runpy.run_path(real_data.parent / "make_cases.py")[case](folder := tmp_path / "case")
    scope = make_scope(folder)
    screen = scope.find(
        options and f"--channel {options}", plate_map=next(folder.glob("*.csv"), None)
    )
    found = (" ".join(map(str, (f.sample.name, *scope.numbers(f)))) for f in screen.fields)
    assert (", ".join(found), len(screen.ignored), screen.incomplete) == (expected, unused, ())
