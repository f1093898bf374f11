"""Files of several positions, and microscopes' own formats. A plane holds its own number."""

import json
import logging
import re
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile

from napari_plast import PlastError
from napari_plast.io.images import tiff_sets
from napari_plast.io.images.read import read_field, read_image
from napari_plast.io.images.stack import MissingPlaneError
from napari_plast.io.screen.channels.one_image import read_cell_image
from napari_plast.io.screen.diagnosis import checking
from napari_plast.io.screen.diagnosis.checking import find_unreadable
from napari_plast.io.screen.discover import find_screen
from napari_plast.io.screen.preview import preview_screen
from napari_plast.model import Channel, Field, Role, Source
from napari_plast.settings import InputSettings, ReadSettings


def planes(*numbers, side=12):
    return np.multiply.outer(numbers, np.ones((side, side))).astype(np.uint16)


def seen(scope, options=""):
    return [(field.sample.name, *scope.numbers(field)) for field in scope.find(options).fields]


def save_scenes(path, *scenes):
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, channels, pixels in scenes:
            about = {"axes": "CYX", "Name": name, "Channel": {"Name": channels.split()}}
            file.write(pixels, photometric="minisblack", metadata=about | {"PhysicalSizeX": 0.1})


def save_set(folder, positions):
    """Each position lists, for GFP and then DIC, the plane's file and number."""
    files, body = {}, ""
    for at, own in enumerate(positions):
        body += f'<Image ID="Image:{at}" Name="Pos{at}"><Pixels DimensionOrder="XYCZT" SizeX="12" '
        body += (
            'SizeY="12" SizeC="2" SizeZ="1" SizeT="1"><Channel Name="GFP"/><Channel Name="DIC"/>'
        )
        for channel, (file, number) in enumerate(own):
            files.setdefault(file, []).append(number)
            body += f'<TiffData FirstC="{channel}" IFD="{len(files[file]) - 1}">'
            body += f'<UUID FileName="{file}.ome.tif">urn:{file}</UUID></TiffData>'
        body += "</Pixels></Image>"
    for file, numbers in files.items():
        text = f'<?xml version="1.0"?><OME xmlns="urn:ome" UUID="urn:{file}">{body}</OME>'
        tifffile.imwrite(
            folder / f"{file}.ome.tif", planes(*numbers), description=text, metadata=None
        )


def test_each_scene_has_its_own_name_channels_and_size(scope):
    save_scenes(
        scope.folder / "monday.ome.tif",
        ("Overview", "GFP DIC", planes(1, 2, side=40)),
        ("SEC7 1", "GFP DIC", planes(3, 4)),
        ("SEC7 2", "DIC GFP", planes(5, 6)),
        ("VPH1 1", "DAPI DIC GFP", planes(7, 8, 9, side=20)),
    )
    assert seen(scope) == [("SEC7", 3, 4), ("SEC7", 6, 5), ("VPH1", 9, 8)]
    screen = scope.find()
    assert [skipped.name for skipped in screen.ignored] == ["monday#1 Overview"]
    assert screen.fields[0].spacing.pixel_size == 0.1


def test_positions_may_be_wells(scope):
    scenes = [(well, "GFP DIC", planes(n, 9)) for n, well in enumerate(["B02", "B03"], 1)]
    save_scenes(scope.folder / "plate.ome.tif", *scenes)
    scope.write("map.csv", "well,protein\nB2,SEC7\nB3,VPH1\n")
    fields = scope.find(plate_map=scope.folder / "map.csv").fields
    assert [(f.sample.name, *scope.numbers(f)) for f in fields] == [("SEC7", 1, 9), ("VPH1", 2, 9)]


def test_positions_keep_their_numbers_around_a_thumbnail(tmp_path):
    scenes = [("", "GFP DIC", planes(n, n, side=side)) for n, side in ((1, 40), (2, 10), (3, 40))]
    save_scenes(path := tmp_path / "a.ome.tif", *scenes)
    assert (
        read_field(
            Field("a#2", "a", (Channel(Role.SIGNAL, Source(path, 0, 1)),)), ReadSettings()
        ).signal[0, 0]
        == 3
    )


def test_a_thumbnail_inside_a_plain_tiff_is_no_position(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(planes(1, side=40)[0])
        file.write(planes(2)[0])
    assert read_image(tmp_path / "a.tif", ReadSettings())[0, 0] == 1


def test_a_preview_offers_the_planes_of_a_file_that_does_not_name_them(scope):
    tifffile.imwrite(scope.folder / "SEC7.tif", planes(1, 2), metadata=None)
    channels = preview_screen(scope.folder, InputSettings(), ReadSettings()).channels
    assert [(c.word, c.source.channel) for c in channels] == [("1", 0), ("2", 1)]


def test_linked_files_give_each_position_once_and_are_parsed_once(scope):
    save_set(scope.folder, [[(f"GEN{n}", 10 * n), (f"GEN{n}", 10 * n + 1)] for n in (1, 2, 3)])
    (scope.folder / "GEN3.ome.tif").rename(scope.folder / "SEC7.ome.tif")
    before = tiff_sets._parse_ome.cache_info().misses
    assert seen(scope) == [("GEN1", 10, 11), ("GEN2", 20, 21), ("SEC7", 30, 31)]
    assert tiff_sets._parse_ome.cache_info().misses == before + 1


def test_linked_channels_are_one_field(scope):
    save_set(scope.folder, [[("SEC7_a", 1), ("SEC7_b", 2)]])
    assert seen(scope) == [("SEC7", 1, 2)]
    screen = scope.find()
    assert len(screen.fields[0].signal.all_paths) == 2
    (scope.folder / "SEC7_b.ome.tif").unlink()
    with pytest.raises(PlastError, match=r"SEC7_b.* is missing"):
        scope.numbers(screen.fields[0])


def save_micromanager(path, position, numbers, first_channel=0):
    summary = {"Frames": 1, "Positions": 2, "Channels": 2, "ChNames": ["DIC", "GFP"]}
    text = json.dumps(summary).encode()
    size, tags = 16, {256: 12, 257: 12, 258: 16, 259: 1, 262: 1, 278: 12, 279: 288}
    body, index = b"", b""
    for channel, plane in enumerate(planes(*numbers), first_channel):
        start = 40 + len(text) + len(body)
        pixels = start + 2 + 9 * 12 + 4
        entries = [
            struct.pack("<HHII", t, 4, 1, v) for t, v in sorted((tags | {273: pixels}).items())
        ]
        entries.append(struct.pack("<HHII", 51123, 2, size, pixels + 288))
        body += b"\x09\0" + b"".join(entries) + bytes(4) + plane.tobytes() + b"{}".ljust(size)
        index += struct.pack("<5I", channel, 0, 0, position, start)
    first = 40 + len(text)
    header = struct.pack("<9I", first, 54773648, first + len(body), 0, 0, 0, 0, 2355492, len(text))
    path.write_bytes(
        b"II*\0" + header + text + body + struct.pack("<2I", 3453623, len(numbers)) + index
    )


def test_micromanager_stacks_hold_only_their_own_position(scope):
    save_micromanager(scope.folder / "run_MMStack_SEC7.ome.tif", 0, [1, 2])
    save_micromanager(scope.folder / "run_MMStack_VPH1.ome.tif", 1, [3])
    save_micromanager(scope.folder / "run_MMStack_VPH1_1.ome.tif", 1, [4], first_channel=1)
    assert seen(scope) == [("SEC7", 2, 1), ("VPH1", 4, 3)]


def test_a_channel_taken_at_one_plane(scope):
    about = {"axes": "CZYX", "Channel": {"Name": ["GFP", "DIC"]}}
    stack = np.stack([planes(1, 2, 3, 4, 5), planes(0, 0, 9, 0, 0)])
    tifffile.imwrite(scope.folder / "SEC7.ome.tif", stack, metadata=about)
    assert seen(scope, "--z 2") == [("SEC7", 2, 9)]


def test_a_title_in_slice_labels_names_no_channel(scope):
    about = {"axes": "CYX", "Labels": [f"c:{n}/2 - SEC7 without DAPI.czi" for n in (1, 2)]}
    tifffile.imwrite(scope.folder / "SEC7.tif", planes(1, 2), imagej=True, metadata=about)
    assert seen(scope, "--channel signal=1") == [("SEC7", 1)]


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("axes", ["", "--axes YXC"])
def test_channels_last(scope, count, axes):
    tifffile.imwrite(scope.folder / "SEC7.tif", np.moveaxis(planes(*range(1, count + 1)), 0, 2))
    assert seen(scope, f"--channel signal=2 --channel cell=1 {axes}") == [("SEC7", 2, 1)]


@pytest.mark.parametrize(("unit", "pixels", "size"), [("um", 8, 0.125), ("cm", 1550, None)])
def test_imagej_gives_a_pixel_size_only_where_it_was_calibrated(scope, unit, pixels, size):
    options = {"imagej": True, "resolution": (pixels, pixels), "metadata": {"unit": unit}}
    tifffile.imwrite(scope.folder / "SEC7.tif", planes(1)[0], **options)
    assert scope.find().fields[0].spacing.pixel_size == size


def test_deltavision_of_two_channels(scope):
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, 12, 12, 4, 6)
    struct.pack_into("<f", header, 40, 0.125)
    for offset, value in ((96, -16224), (180, 1), (196, 2), (198, 435), (200, 525)):
        struct.pack_into("<h", header, offset, value)
    scope.write("SEC7_01_R3D.dv", bytes(header) + planes(1, 2, 3, 4).tobytes())
    (options,) = scope.advise()
    assert seen(scope, f"{options} --z 2") == [("SEC7", 4, 2)]
    assert scope.find(options).fields[0].spacing.pixel_size == 0.125


def save_lif(path, series):
    """Each series has two channels, and is one field or a tile scan."""
    elements, blocks = "", b""
    for at, (name, pixels) in enumerate(series.items()):
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" BytesInc="{288 * n}" '
            'Min="0" Max="1" Unit="" NameOfMeasuredQuantity="" LUTName="Red" IsLUTInverted="0" '
            f'BitInc="0"><ChannelProperty><Key>DyeName</Key><Value>Leica/{dye}</Value>'
            "</ChannelProperty></ChannelDescription>"
            for n, dye in enumerate(["DAPI", "EGFP"])
        )
        axes = "".join(
            f'<DimensionDescription DimID="{axis}" NumberOfElements="{size}" Origin="0" '
            f'Length="1.1e-6" Unit="m" BitInc="0" BytesInc="{step}"/>'
            for axis, size, step in ((1, 12, 2), (2, 12, 24), (10, len(pixels) // 2, 576))
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{axes}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="MemBlock_{at}"/></Element>'
        )
        title = f"MemBlock_{at}".encode("utf-16-le")
        blocks += struct.pack(
            "<IIBQBI", 0x70, 14 + len(title), 42, pixels.nbytes, 42, len(title) // 2
        )
        blocks += title + pixels.tobytes()
    root = f'<Element Name="project"><Data/><Children>{elements}</Children></Element>'
    text = f'<LMSDataContainerHeader Version="2">{root}</LMSDataContainerHeader>'.encode(
        "utf-16-le"
    )
    path.write_bytes(struct.pack("<IIBI", 0x70, len(text) + 5, 42, len(text) // 2) + text + blocks)


def test_series_of_a_lif_are_samples_and_its_tiles_fields(scope):
    series = {"SEC7": planes(1, 2, 3, 4), "SEC7 Merged": planes(5, 6), "VPH1": planes(7, 8)}
    save_lif(scope.folder / "monday.lif", series)
    assert seen(scope) == [("SEC7", 2, 1), ("VPH1", 8, 7), ("SEC7", 4, 3)]
    assert scope.find().fields[0].spacing.pixel_size == 0.1


def test_leicas_navigator_names_wells_by_folders(scope):
    save_lif(scope.folder / "plate.lif", {f"B/{n}/R1": planes(n, n + 1) for n in (1, 2)})
    assert seen(scope) == [("B1", 2, 1), ("B2", 3, 2)]


def save_czi(path, blocks, compression=0, wells=(b"B2", b"B3")):
    """``blocks`` gives the number in the plane of each scene, tile and channel."""

    def segment(name, content):
        return struct.pack("<16sqq", name, len(content), len(content)) + content

    body, entries = b"", []
    for (scene, tile, channel), number in blocks.items():
        data = planes(number).tobytes()
        if compression:
            data = b"\3\1\1" + imagecodecs.zstd_encode(data[::2] + data[1::2])
        axes = {
            b"X": (12 * tile, 12),
            b"Y": (0, 12),
            b"C": (channel, 1),
            b"S": (scene, 1),
            b"M": (tile, 1),
        }
        entry = struct.pack("<2siqii6xi", b"DV", 1, 112 + len(body), 0, compression, len(axes))
        entry += b"".join(struct.pack("<4siifi", a, *span, 0, span[1]) for a, span in axes.items())
        entries.append(entry)
        body += segment(
            b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0") + data
        )
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    text = (
        b'<D><Metadata><Information><Image><Dimensions><Channels><Channel Name="EGFP"/>'
        b'<Channel Name="TL DIC"/></Channels><S><Scenes><Scene Index="0"><Shape Name="%s"/></Scene>'
        b'<Scene Index="1"><Shape Name="%s"/></Scene></Scenes></S></Dimensions></Image>'
        b"</Information></Metadata></D>"
    ) % tuple(wells)
    about = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(text), 0) + text)
    header = struct.pack("<i48xqq12x", 1, 112 + len(body), 112 + len(body) + len(directory))
    path.write_bytes(segment(b"ZISRAWFILE", header) + body + directory + about)


@pytest.mark.parametrize("compression", [0, 6])
def test_scenes_and_tiles_of_a_czi(scope, compression):
    places = [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 1, 1), (1, 0, 0), (1, 0, 1)]
    save_czi(
        scope.folder / "plate.czi", dict(zip(places, range(301, 307), strict=True)), compression
    )
    assert seen(scope) == [("B2", 301, 302), ("B3", 305, 306), ("B2", 303, 304)]


def test_a_scenes_own_well_goes_before_the_one_in_the_files_name(scope):
    blocks = {(scene, 0, channel): 1 for scene in (0, 1) for channel in (0, 1)}
    save_czi(scope.folder / "WellF2-3.czi", blocks, wells=(b"F2", b"F3"))
    save_czi(scope.folder / "WellG6-7.czi", blocks, wells=(b"G6", b"G7"))
    found = [(field.sample.name, field.well) for field in scope.find().fields]
    assert found == [(well, well) for well in ("F2", "F3", "G6", "G7")]


def test_files_that_cannot_be_read_are_found_before_a_run(scope, plast):
    scope.save("{A|B|C}_{GFP|DIC}.tif")
    scope.write("B_DIC.tif", scope.template[:-8])
    scope.write("C_GFP.tif", "not an image")
    unreadable = find_unreadable(scope.find(), scope.read)
    assert [skipped.name for skipped in unreadable] == ["B", "C"]
    printed = plast("run", scope.folder, scope.folder / "project", "--dry-run").err
    assert re.search(r"Would fail: B: Cannot read .*B_DIC.tif", printed)
    assert "Layout: plain names" in printed


def test_a_damaged_file_of_the_usual_size_is_found_among_many(scope, monkeypatch):
    monkeypatch.setattr(checking, "_MOST_DECODED_FILES", 1)
    monkeypatch.setattr(checking, "_MOST_WHOLE_FIELDS", 0)
    scope.save("{A|B|C|D}x_{GFP|DIC}.tif").write("Cx_DIC.tif", bytes(len(scope.template)))
    assert [skipped.name for skipped in find_unreadable(scope.find(), scope.read)] == ["Cx"]


def test_a_stopped_run_prints_each_choice_on_its_own_line(scope, plast):
    scope.save("SEC7_c{1|2}.tif")
    printed = plast("run", scope.folder, scope.folder / "project", status=1).err
    assert re.findall("add: (.*)", printed) == ["--channel signal=c1", "--channel signal=c2"]


def test_a_file_is_read_afresh_when_it_changes_and_the_logger_is_left_alone(tmp_path):
    for number in (1, 2):
        tifffile.imwrite(tmp_path / "new.tif", planes(number)[0])
        (tmp_path / "new.tif").replace(tmp_path / "a.tif")
        assert read_image(tmp_path / "a.tif", ReadSettings())[0, 0] == number
    logger = logging.getLogger("tifffile")
    assert (logger.level, logger.filters) == (logging.NOTSET, [])


@pytest.mark.parametrize(
    ("path", "signal", "count", "shape"),
    [
        ("nd2/example-cerevisiae.nd2", None, 1, (256, 256)),
        ("nd2/example-zstack.nd2", None, 1, (128, 128)),
        ("nd2/dims_z5t3c2y32x32.nd2", "Widefield Red", 1, (32, 32)),
        ("lif/LeicaLASX_wavelength-sweep_example.lif", "1", 3, (64, 64)),
        ("deltavision/toxo.dv", "525", 1, (128, 128)),
        ("ome-multifile/master", None, 1, (24, 18)),
        ("ome-multifile/companion", None, 1, (24, 18)),
    ],
)
def test_real_files(real_data, path, signal, count, shape):
    inputs, read = (
        InputSettings(channels={"signal": signal} if signal else {}),
        ReadSettings(time=2),
    )
    fields = find_screen(real_data / "microscope-files" / path, inputs, read).fields
    assert [read_field(field, read).signal.shape for field in fields] == [shape] * count


def test_real_planes_are_the_right_ones(real_data):
    import nd2

    def signals(path, word):
        read = ReadSettings(time=2, z=2)
        screen = find_screen(path, InputSettings(channels={"signal": word}), read)
        return [read_field(field, read).signal for field in screen.fields]

    tiles = signals(real_data / "microscope-files/lif/PR2729_tagged_planes.lif", "1")
    assert [np.unique(tile).tolist() for tile in tiles] == [[26], [32], [38], [44]]
    path = real_data / "microscope-files/nd2/dims_z5t3c2y32x32.nd2"
    assert np.array_equal(signals(path, "2")[0], nd2.imread(path)[1, 1, 1])


def test_each_nd2_position_has_its_own_name_and_planes(real_data, tmp_path, monkeypatch):
    """No real file of several positions is at hand, so one's time points are called positions."""
    import nd2
    from nd2 import structures

    path = tmp_path / "monday.nd2"
    path.write_bytes((real_data / "microscope-files/nd2/dims_z5t3c2y32x32.nd2").read_bytes())
    with nd2.ND2File(path) as file:
        pixels, (_, depth) = file.asarray(), file.experiment
    names = ("SEC7_1", "SEC7_2", "VPH1_1")
    points = [structures.Position(structures.StagePosition(0, 0, 0), name=name) for name in names]
    loop = structures.XYPosLoop(3, 0, structures.XYPosLoopParams(False, points))
    monkeypatch.setattr(nd2.ND2File, "experiment", [loop, depth])
    read = ReadSettings(z=2)
    fields = find_screen(path, InputSettings(channels={"signal": "2"}), read).fields
    assert [field.protein for field in fields] == ["SEC7", "SEC7", "VPH1"]
    assert np.array_equal([read_field(field, read).signal for field in fields], pixels[:, 1, 1])


def test_the_channel_to_segment_is_chosen_by_name_or_number(tmp_path):
    save_scenes(path := tmp_path / "a.ome.tif", ("", "GFP DAPI DIC", planes(1, 2, 3)))

    def read(**channels):
        return [plane[0, 0] for plane in read_cell_image(path, channels, ReadSettings())]

    assert (read(), read(cell="1"), read(signal="gfp", nucleus="3")) == ([3, 2], [1, 2], [1, 3])
    with pytest.raises(PlastError, match=r"1 GFP, 2 DAPI, 3 DIC.*--channel cell=1"):
        read(cell="RFP")


def test_an_index_gives_only_the_planes_and_times_that_were_taken():
    index = {(0, 0, 0): 1, (0, 0, 1): 2, (2, 0, 0): 3}
    stack = tiff_sets.stack_indexed(
        "YX", (3, 1, 2, 12, 12), index, lambda n: planes(n)[0], lambda n: {"ElapsedTime-ms": n}
    )
    assert stack.take({"T": 2})[0, 0] == 3
    assert stack.taken == {(0, 0), (0, 1), (2, 0)}
    assert list(map(stack.read_time, range(3))) == [0.001, None, 0.003]
    with pytest.raises(MissingPlaneError):
        stack.take({"T": 2, "C": 1})


def test_a_blank_image_is_read_as_it_is(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", planes(0)[0])
    assert np.array_equal(read_image(tmp_path / "a.tif", ReadSettings()), planes(0)[0])


def test_an_ndtiff_plane_that_is_not_square(tmp_path):
    pixels, name = np.arange(12 * 20, dtype="<u2").reshape(12, 20), b"NUP49_NDTiffStack.tif"
    path = tmp_path / name.decode()
    tifffile.imwrite(path, pixels, extratags=[(51123, "s", 0, '{"Frame": 0}', True)])
    data = bytearray(path.read_bytes())
    # NDTiff's own header lies where this file's first page is described, so that moves to the end.
    data[4:8] = struct.pack("<I", len(data))
    data += data[8 : 14 + 12 * data[8]]
    data[8:30] = struct.pack("<5I2s", 483729, 3, 0, 2355492, 2, b"{}")
    path.write_bytes(data)
    axes, start = b'{"time": 0}', data.index(pixels.tobytes())
    # The index gives the width before the height.
    place = struct.pack("<8I", start, 20, 12, 1, 0, 0, 0, 0)
    texts = b"".join(struct.pack("<I", len(text)) + text for text in (axes, name))
    (tmp_path / "NDTiff.index").write_bytes(texts + place)
    assert np.array_equal(read_image(path, ReadSettings()), pixels)
