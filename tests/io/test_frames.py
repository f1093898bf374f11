"""A movie gives a field for each frame. A plane holds a number that tells which one it is."""

import numpy as np
import pytest
import tifffile
import zarr

from napari_plast import PlastError
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.discover import find_screen
from napari_plast.settings import InputSettings, ReadSettings


def save(path, numbers, side=12, axes="TYX", **about):
    planes = np.multiply.outer(numbers, np.ones((side, side))).astype(np.uint16)
    how = {"photometric": "minisblack"} if ".ome" in path.name else {"imagej": True}
    tifffile.imwrite(path, planes, metadata={"axes": axes, **about}, **how)


def frames(scope, options=""):
    """Give each field's frame, and the numbers in its channels."""
    return [
        (field.frame, *(int(p[0, 0]) for p in read_field(field, scope.read).planes.values()))
        for field in scope.find(options).fields
    ]


def seconds(scope, options=""):
    return [field.seconds for field in scope.find(options).fields]


def test_every_frame_is_the_field_that_its_time_point_gives(scope):
    numbers = 1 + np.arange(3 * 2 * 2).reshape(3, 2, 2)
    names = {"Name": ["DIC", "GFP"]}
    save(scope.folder / "SEC7.ome.tif", numbers, axes="TZCYX", Channel=names, TimeIncrement=90)
    save(scope.folder / "VPH1.ome.tif", [20, 21], axes="CYX", Channel=names)
    assert frames(scope, "--z 2") == [(0, 4, 3), (1, 8, 7), (2, 12, 11), (0, 21, 20)]
    assert [(f.id, f.position, f.protein, f.seconds) for f in scope.find().fields] == [
        ("SEC7#frame0000", "SEC7", "SEC7", 0),
        ("SEC7#frame0001", "SEC7", "SEC7", 90),
        ("SEC7#frame0002", "SEC7", "SEC7", 180),
        ("VPH1", "", "VPH1", None),
    ]
    assert seconds(scope, "--interval 20") == [0, 20, 40, None]
    assert frames(scope, "--z 2 --time 2") == [(0, 8, 7), (0, 21, 20)]
    assert [(f.id, f.position) for f in scope.find("--time 2").fields] == [
        ("SEC7", ""),
        ("VPH1", ""),
    ]
    with pytest.raises(PlastError, match="3 time points, so `--time` cannot be 4"):
        scope.find("--time 4")
    renamed = scope.find(renamed={"SEC7#frame0001": ("ACT1", "")}).fields
    assert [field.protein for field in renamed] == ["ACT1"] * 3 + ["VPH1"]


@pytest.mark.parametrize(
    ("name", "about", "expected"),
    [
        ("a.tif", {"finterval": 2, "tunit": "min"}, [0, 120, 240]),
        ("a.tif", {"finterval": 0.5}, [0, 0.5, 1]),
        ("a.tif", {}, [None] * 3),
        ("a.ome.tif", {"Plane": {"DeltaT": [3, 5, 9.5]}, "TimeIncrement": 1}, [0, 2, 6.5]),
        ("a.ome.tif", {"Plane": {"DeltaT": [3, 5, 4]}}, [None] * 3),
    ],
)
def test_times_come_from_the_file_or_are_asked_for(scope, name, about, expected):
    save(scope.folder / name, [1, 2, 3], **about)
    assert seconds(scope) == expected
    assert any("--interval" in note for note in scope.find().notes) == (None in expected)


def test_one_frame_of_a_huge_imagej_file_is_read_by_itself(scope, monkeypatch):
    planes = np.multiply.outer([[1, 2], [3, 4], [5, 6]], np.ones((12, 12))).astype(np.uint16)
    how = {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TZYX"}}
    tifffile.imwrite(scope.folder / "SEC7.tif", planes, **how)
    monkeypatch.delattr(tifffile.TiffPageSeries, "asarray")
    assert frames(scope, "--z 2") == [(0, 2), (1, 4), (2, 6)]


def test_ome_zarr(scope):
    group = zarr.open_group(scope.folder / "SEC7.zarr", mode="w")
    group.create_array("0", data=np.ones((2, 4, 4)).cumsum(axis=0))
    finest = {"path": "0", "coordinateTransformations": [{"scale": [3, 1, 1]}]}
    axes = [{"name": "t", "unit": "minute"}, {"name": "y"}, {"name": "x"}]
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": [finest]}]}
    assert (frames(scope), seconds(scope)) == ([(0, 1), (1, 2)], [0, 180])


def test_frames_that_a_hyperstack_fills_with_zeros(scope):
    numbers = np.array([[0, 2, 3, 4, 0], [11, 0, 0, 14, 0], [21, 0, 23, 0, 25]]).T
    names = {"Name": ["GFP", "DIC", "RFP"]}
    save(scope.folder / "SEC7.ome.tif", numbers, axes="TCYX", Channel=names, TimeIncrement=10)
    assert frames(scope) == [(1, 2, 11), (2, 3, 14, 23), (3, 4, 14)]
    assert seconds(scope) == [10, 20, 30]


@pytest.mark.parametrize(
    ("count", "about", "expected"),
    [
        (3, {}, [1, 1, 2, 2, 2, 3, 3]),
        (6, {}, [1, 2, 3, 4, 5, 6, 6]),
        (14, {}, [1, 3, 5, 7, 9, 11, 13]),
        (3, {"finterval": 20}, [1, 1, 2, 2, 3, 3, 3]),
        (1, {}, [1] * 7),
    ],
)
def test_a_binned_channel_with_another_number_of_frames(scope, count, about, expected):
    save(scope.folder / "SEC7_GFP.tif", range(1, 8), finterval=10)
    save(scope.folder / "SEC7_DAPI.tif", range(1, count + 1), side=6, **about)
    assert frames(scope) == [(n, n + 1, nucleus) for n, nucleus in enumerate(expected)]


def test_a_file_for_each_frame_and_plane(scope):
    scope.save("SEC7_t{1|2|4|5}_z{1|2}_GFP.tif", "SEC7_t{1|5}_DIC.tif", "VPH1_t{2|4}_DIC.tif")
    screen = scope.save("VPH1_t2_z{1|2}_GFP.tif").find("--z 2 --interval 60")
    assert [(f.id, f.frame, f.seconds, *scope.origins(f)) for f in screen.fields] == [
        ("SEC7#frame0000", 0, 0, "SEC7_t1_z2_GFP.tif", "SEC7_t1_DIC.tif"),
        ("SEC7#frame0001", 1, 60, "SEC7_t2_z2_GFP.tif", "SEC7_t1_DIC.tif"),
        ("SEC7#frame0003", 3, 180, "SEC7_t4_z2_GFP.tif", "SEC7_t5_DIC.tif"),
        ("SEC7#frame0004", 4, 240, "SEC7_t5_z2_GFP.tif", "SEC7_t5_DIC.tif"),
        ("VPH1#frame0001", 1, 60, "VPH1_t2_z2_GFP.tif", "VPH1_t2_DIC.tif"),
    ]
    (note,) = (note for note in screen.notes if "other cells" in note)
    assert not any(field.position for field in scope.find(note.partition("add: ")[2]).fields)


@pytest.mark.parametrize(("times", "expected"), [("0|30|90", [0, 1, 3]), ("0|7|60", [0, 1, 2])])
def test_times_in_names_that_are_no_count(scope, times, expected):
    assert [f.frame for f in scope.save(f"SEC7_t{{{times}}}.tif").find().fields] == expected


def test_a_file_of_channels_for_each_frame(scope):
    for time in (1, 2):
        path = scope.folder / f"SEC7_t{time}.ome.tif"
        save(path, [10 * time, time], axes="CYX", Channel={"Name": ["DIC", "GFP"]})
    assert frames(scope) == [(0, 1, 10), (1, 2, 20)]


def test_a_movie_in_several_parts_is_not_taken_for_its_first_frames(scope):
    scope.save("VPH1.tif")
    for part in (1, 2):
        save(scope.folder / f"SEC7_t{part}.tif", [1, 2, 3])
    assert [skipped.name for skipped in scope.find().incomplete] == ["SEC7"]


@pytest.mark.parametrize(
    ("form", "index", "text"),
    [
        ("img_00000000{0|1}_GFP_000.tif", "metadata.txt", '{"Summary": {"Interval_ms": 5000}}'),
        ("A - 01(fld 1 time {1 - 100|2 - 5100} ms).tif", "none.txt", ""),
        (
            "r01c01f01p01-ch1sk{1|2}fk1fl1.tiff",
            "Index.xml",
            "".join(
                f"<Image><URL>r01c01f01p01-ch1sk{n}fk1fl1.tiff</URL>"
                f"<MeasurementTimeOffset>{5 * n}</MeasurementTimeOffset></Image>"
                for n in (1, 2)
            ),
        ),
        (
            "p_B02_T000{1|2}F001L01A01Z01C01.tif",
            "MeasurementData.mlf",
            "".join(
                f'<b Time="2023-09-18T13:58:{5 * n:02}+02:00">p_B02_T000{n}F001L01A01Z01C01.tif</b>'
                for n in (1, 2)
            ),
        ),
    ],
)
def test_times_from_an_instruments_index(scope, form, index, text):
    scope.save(form).write(index, text if text[:1] == "{" else f"<a>{text}</a>")
    assert (frames(scope), seconds(scope)) == ([(0, 1), (1, 2)], [0, 5])


@pytest.mark.parametrize("kind", ["stack", "archive", "files", "still"])
def test_each_frame_has_its_own_mask(scope, kind):
    masks = np.multiply.outer([2, 3, 4], np.eye(4, dtype=np.uint8)).astype(np.uint8)
    if kind == "files":
        scope.save("SEC7_t{1|2|3}_GFP.tif")
        for time, mask in enumerate(masks, 1):
            tifffile.imwrite(scope.folder / f"SEC7_t{time}_mask.tif", mask)
    else:
        save(scope.folder / "SEC7_GFP.tif", [1, 2, 3], side=4)
    if kind == "archive":
        np.savez_compressed(scope.folder / "SEC7_segm.npz", masks)
    elif kind != "files":
        mask = masks[0] if kind == "still" else masks
        tifffile.imwrite(scope.folder / "SEC7_mask.tif", mask, photometric="minisblack")
    ids = [read_field(field, scope.read).mask.max() for field in scope.find().fields]
    assert ids == ([2, 2, 2] if kind == "still" else [2, 3, 4])


@pytest.mark.parametrize(
    ("path", "signal", "positions", "count", "second"),
    [
        ("microscope-files/nd2/example-timelapse.nd2", "GFP", 1, 53, 0.5),
        ("microscope-files/nd2/cluster.nd2", "1", 1, 3, 10.641),
        ("microscope-files/czi/3T-4C-3Z-2pos.czi", "AF488", 2, 3, 7.178),
        ("microscope-files/lif/PR2729_tagged_planes.lif", "2", 4, 2, 8.271),
        ("microscope-files/micromanager", "Default", 2, 10, 3.916),
        ("microscope-files/ndtiff/channels", "FITC", 1, 4, 0.025),
        ("microscope-files/imagexpress/9987_Plate_3435", "DAPI", 4, 2, 30.029),
        ("movie-translocation", "protein", 1, 10, None),
        ("movie-lineage", "nucleus", 1, 100, None),
    ],
)
def test_real_movies(real_data, path, signal, positions, count, second):
    inputs, read, chosen = (
        InputSettings(channels={"signal": signal}),
        ReadSettings(z=1),
        ReadSettings(z=1, time=2),
    )
    fields = find_screen(real_data / path, inputs, read).fields
    assert [field.frame for field in fields] == list(range(count)) * positions
    assert fields[1].seconds == second
    stills = find_screen(real_data / path, inputs, chosen).fields
    for frame, still in zip(fields[1::count], stills, strict=True):
        assert (frame.position, frame.sample) == (still.id, still.sample)
        np.testing.assert_equal(read_field(frame, read).planes, read_field(still, chosen).planes)


def test_frames_that_an_index_lacks(scope, real_data):
    """The index of a real NDTiff loses FITC at the second time and DAPI at the fourth."""
    for path in (real_data / "microscope-files/ndtiff/channels").glob("*/*"):
        scope.write(path.name, path.read_bytes())
    index = (scope.folder / "NDTiff.index").read_bytes()
    size = len(index) // 8
    scope.write("NDTiff.index", index[: 3 * size] + index[4 * size : 6 * size] + index[7 * size :])
    found = [(f.frame, f.signal.frame, f.nucleus.frame) for f in scope.find().fields]
    assert found == [(0, 0, 0), (2, 2, 2), (3, 3, 2)]


def test_a_movie_past_the_limit_is_left_out_unread(scope, monkeypatch):
    save(scope.folder / "SEC7_GFP.tif", [1, 2, 3])
    scope.save("VPH1_t{1|2|3}_GFP.tif", "TOM70_t{1|2}_GFP.tif")
    monkeypatch.setattr("napari_plast.io.limits.MAX_FRAMES", 2)
    monkeypatch.setattr("napari_plast.io.images.stack.Stack.take", None)
    screen = scope.find()
    assert [field.position for field in screen.fields] == ["TOM70"] * 2
    assert [one.name for one in screen.incomplete] == ["SEC7", "VPH1"]
    assert "3 frames, past the limit of 2" in screen.incomplete[0].reason
    assert len(scope.find("--time 2").fields) == 3


def test_a_movie_that_lacks_its_first_frames_counts_from_when_they_were_due(scope):
    save(scope.folder / "a.ome.tif", [0, 0, 3, 4, 5], Plane={"DeltaT": [0, 0, 120, 131, 140]})
    assert seconds(scope) == [20, 31, 40]


@pytest.mark.parametrize(
    ("signal", "nucleus", "about", "expected"),
    [
        (10, 4, {}, [1, 1, 2, 2, 2, 3, 3, 3, 4, 4]),
        (6, 3, {}, [1, 1, 2, 2, 3, 3]),
        (4, 10, {}, [1, 4, 7, 10]),
        (3, 9, {"finterval": 2.4}, [1, 5, 9]),
    ],
)
def test_a_channel_of_another_pace_gives_its_nearest_frame(scope, signal, nucleus, about, expected):
    save(scope.folder / "SEC7_GFP.tif", range(1, signal + 1), finterval=10)
    save(scope.folder / "SEC7_DAPI.tif", range(1, nucleus + 1), **about)
    assert [numbers[2] for numbers in frames(scope)] == expected


def test_a_frame_does_not_borrow_another_moments_mask(scope):
    scope.save("SEC7_t{1|2|3}_GFP.tif")
    for time in (2, 3):
        tifffile.imwrite(scope.folder / f"SEC7_t{time}_mask.tif", np.eye(4, dtype=np.uint8))
    assert ["mask" in field.sources for field in scope.find().fields] == [False, True, True]


@pytest.mark.parametrize(
    ("depths", "z", "expected"),
    [("0|1|2", 2, "1"), ("1|2|4", 4, "4"), ("0|1|3", 4, "3"), ("50|100|150", 2, "100")],
)
def test_planes_count_from_one_whatever_their_files_are_called(scope, depths, z, expected):
    (field,) = scope.save(f"SEC7_z{{{depths}}}_GFP.tif").find(f"--z {z}").fields
    assert scope.origins(field) == [f"SEC7_z{expected}_GFP.tif"]


def test_a_time_point_is_chosen_by_its_rank_and_a_field_without_it_is_listed(scope):
    screen = scope.save("SEC7_t{0|5|10}.tif", "VPH1_t{0|10}.tif").find("--time 2")
    assert [scope.origins(field) for field in screen.fields] == [["SEC7_t5.tif"]]
    assert [skipped.name for skipped in screen.incomplete] == ["VPH1"]
    assert len(scope.find("--time 3").fields) == 2
