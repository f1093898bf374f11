"""Every format gives back exactly the pixels, names, lengths and times that were saved in it.

No two axes are of one length or spacing, and no two pixels alike, so that no mix-up can pass.
"""

import itertools
import json
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr

from napari_plast.io.images.read import list_positions, read_field
from napari_plast.io.images.stack import Stack, make_spacing, to_microns, to_seconds
from napari_plast.model import Channel, Field, Role, Source
from napari_plast.settings import ReadSettings

FRAMES, PLANES, CHANNELS, HEIGHT, WIDTH = SHAPE = (3, 4, 2, 10, 14)
PIXELS = 300 + np.arange(np.prod(SHAPE), dtype="<u2").reshape(SHAPE)
PLACES = list(np.ndindex(SHAPE[:3]))
NAMES = ("DAPI", "GFP")
SPACING, SQUARE, TIMES = (0.125, 0.25, 0.5), (0.125, 0.125, 0.5), [0, 90, 180]
READ = ReadSettings()


def arrange(axes):
    return PIXELS.transpose(["TZCYX".index(axis) for axis in axes])


def save_imagej(folder):
    about = {"axes": "TZCYX", "unit": "um", "yunit": "nm", "zunit": "mm", "spacing": 0.0005}
    about |= {"finterval": 1.5, "tunit": "min", "Labels": [f"SEC7_{n}" for n in NAMES] * 12}
    path = folder / "a.tif"
    tifffile.imwrite(path, PIXELS, imagej=True, resolution=(8, 1 / 250), metadata=about)
    return path, SPACING


def save_ome(axes, **times):
    def save(folder):
        about = {"axes": axes, "Channel": {"Name": NAMES}, "PhysicalSizeX": 0.125, **times}
        about |= {"PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm", "PhysicalSizeZ": 0.5}
        path = folder / "a.ome.tif"
        tifffile.imwrite(path, arrange(axes), photometric="minisblack", metadata=about)
        return path, SPACING

    return save


def describe_ome_image(number, data):
    return (
        f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="{WIDTH}" '
        f'SizeY="{HEIGHT}" SizeC="2" SizeZ="4" SizeT="3" PhysicalSizeX="0.125" '
        'PhysicalSizeY="0.25" PhysicalSizeZ="0.5" TimeIncrement="90">'
        f'<Channel Name="DAPI"/><Channel Fluor="GFP"/>{data}</Pixels></Image>'
    )


def save_ome_file(path, pixels, body):
    text = f'<?xml version="1.0"?><OME xmlns="urn:ome" UUID="urn:{path.name}">{body}</OME>'
    tifffile.imwrite(path, pixels, photometric="minisblack", description=text, metadata=None)


def save_linked(folder):
    """A file for each frame, with its second channel first."""
    data = "".join(
        f'<TiffData FirstT="{t}" FirstC="{c}" IFD="{PLANES * (1 - c)}" PlaneCount="{PLANES}">'
        f'<UUID FileName="{t}.ome.tif">urn:{t}.ome.tif</UUID></TiffData>'
        for t, c in np.ndindex(FRAMES, CHANNELS)
    )
    for t, frame in enumerate(arrange("TCZYX")):
        save_ome_file(folder / f"{t}.ome.tif", frame[::-1], describe_ome_image(0, data))
    return folder / "1.ome.tif", SPACING


def save_zarr(folder):
    group = zarr.open_group(folder / "a.zarr", mode="w")
    group.create_array("fine", data=arrange("TCZYX"))
    units = {"t": "minute", "c": "", "z": "micrometer", "y": "nanometer", "x": "micrometer"}
    scales = {
        "axes": [{"name": name, "unit": unit} for name, unit in units.items()],
        "datasets": [
            {"path": "fine", "coordinateTransformations": [{"scale": [1, 1, 0.25, 250, 0.125]}]},
            {"path": "coarse", "coordinateTransformations": [{"scale": [1, 1, 1, 500, 0.25]}]},
        ],
        "coordinateTransformations": [{"scale": [1.5, 1, 2, 1, 1]}],
    }
    channels = [{"label": name} for name in NAMES]
    group.attrs["ome"] = {"multiscales": [scales], "omero": {"channels": channels}}
    return folder / "a.zarr", SPACING


def save_czi(compression):
    def segment(name, content):
        return struct.pack("<16sqq", name, len(content), len(content)) + content

    def save(folder):
        body, entries = b"", []
        for t, z, c in reversed(PLACES):
            data = PIXELS[t, z, c].tobytes()
            data = imagecodecs.zstd_encode(data) if compression else data
            # A part that was cut from a larger file keeps its numbers, which do not start at 0.
            axes = {b"X": (5, WIDTH), b"Y": (7, HEIGHT), b"C": (c, 1), b"Z": (z + 2, 1)}
            axes[b"T"] = (t, 1)
            entry = struct.pack("<2siqii6xi", b"DV", 1, 112 + len(body), 0, compression, len(axes))
            entry += b"".join(struct.pack("<4siifi", a, *s, 0, s[1]) for a, s in axes.items())
            entries.append(entry)
            sizes = struct.pack("<iiq", 0, 0, len(data))
            body += segment(b"ZISRAWSUBBLOCK", sizes + entry.ljust(240, b"\0") + data)
        listed = segment(
            b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries)
        )
        lengths = "".join(
            f'<Distance Id="{axis}"><Value>{microns}e-6</Value></Distance>'
            for axis, microns in zip("XYZ", SPACING, strict=True)
        )
        text = (
            '<D><Metadata><Information><Image><Dimensions><Channels><Channel Name="DAPI"/>'
            "<Channel><Fluor>GFP</Fluor></Channel></Channels></Dimensions></Image></Information>"
            f"<Scaling><Items>{lengths}</Items></Scaling></Metadata></D>"
        ).encode()
        about = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(text), 0) + text)
        at_list, at_about, at_times = np.cumsum([112 + len(body), len(listed), len(about)]).tolist()
        entry = struct.pack("<2s10xqi16x8s80s", b"A1", at_times, 0, b"CZTIMS", b"TimeStamps")
        times = struct.pack("<ii3d", 32, FRAMES, *TIMES)
        times = segment(b"ZISRAWATTACH", struct.pack("<i12x128s112x", len(times), entry) + times)
        attached = segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
        header = struct.pack("<i48xqq4xq", 1, at_list, at_about, at_times + len(times))
        content = segment(b"ZISRAWFILE", header) + body + listed + about + times + attached
        (folder / "a.czi").write_bytes(content)
        return folder / "a.czi", SPACING

    return save


def pack_page(start, plane, extra, following=0):
    """Give a TIFF page that is to lie at ``start``. ``extra`` has (tag, type, count, bytes)."""
    tags = {256: WIDTH, 257: HEIGHT, 258: 16, 259: 1, 262: 1, 278: HEIGHT, 279: 2 * HEIGHT * WIDTH}
    tags[273] = start + 6 + 12 * (len(tags) + 1 + len(extra))
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items())]
    data = plane.tobytes()
    for tag, kind, count, content in extra:
        entries.append(struct.pack("<HHII", tag, kind, count, tags[273] + len(data)))
        data += content
    return struct.pack("<H", len(entries)) + b"".join(entries) + struct.pack("<I", following) + data


def pack_micromanager(first):
    """Give the pages, and for each where it and its record begin, and the record."""
    body, places = b"", []
    for t, z, c in PLACES:
        about = {"ElapsedTime-ms": 1000 * TIMES[t] + 40 * z + 9 * c, "PixelSizeUm": 0.125}
        record, start = json.dumps(about).encode().ljust(64), first + len(body)
        body += pack_page(start, PIXELS[t, z, c], [(51123, 2, len(record), record)])
        places.append((start, first + len(body) - len(record), record))
    return body, places


def save_micromanager(folder):
    summary = {"Frames": FRAMES, "Channels": CHANNELS, "ChNames": NAMES, "z-step_um": -0.5}
    text = json.dumps(summary).encode().ljust(128)
    body, places = pack_micromanager(first := 40 + len(text))
    index = struct.pack("<2I", 3453623, len(PLACES)) + b"".join(
        struct.pack("<5I", c, z, t, 0, start)
        for (t, z, c), (start, _, _) in zip(PLACES, places, strict=True)
    )
    header = struct.pack("<9I", first, 54773648, first + len(body), 0, 0, 0, 0, 2355492, len(text))
    (path := folder / "a_MMStack.ome.tif").write_bytes(b"II*\0" + header + text + body + index)
    return path, SQUARE


def save_ndtiff(folder):
    name, text, index = b"a_NDTiffStack.tif", b'{"z-step_um": 0.5}', b""
    body, places = pack_micromanager(first := 28 + len(text))
    for (t, z, c), (_, at, record) in zip(PLACES, places, strict=True):
        axes = json.dumps({"time": t, "z": z - 2, "channel": NAMES[c]}).encode()
        index += b"".join(struct.pack("<I", len(part)) + part for part in (axes, name))
        index += struct.pack(
            "<8I", at - 2 * HEIGHT * WIDTH, WIDTH, HEIGHT, 1, 0, at, len(record), 0
        )
    (folder / "NDTiff.index").write_bytes(index)
    header = struct.pack("<6I", first, 483729, 3, 0, 2355492, len(text))
    (path := folder / name.decode()).write_bytes(b"II*\0" + header + text + body)
    return path, SQUARE


def save_lsm(folder):
    names = b"".join(struct.pack("<I", len(n) + 1) + n.encode() + b"\0" for n in NAMES)
    colours = struct.pack("<6I8x", 32 + len(names), 2, 2, 24, 32, 0) + names
    sizes = (67127628, 120, WIDTH, HEIGHT, PLANES, CHANNELS, FRAMES, 2)
    # The scan type 6 is a series of Z-stacks, and the colours follow the 120 bytes of this record.
    about = struct.pack("<8i8x3d24xH18xId", *sizes, *np.divide(SPACING, 1e6), 6, 0, 90)
    options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(path := folder / "a.lsm") as file:
        for number, planes in enumerate(PIXELS.reshape(-1, *SHAPE[2:])):
            tags = [] if number else [(34412, "B", len(about + colours), about + colours, True)]
            file.write(planes, extratags=tags, **options)
            file.write(planes[:, :4, :4], subfiletype=1, **options)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(about) + 108, data.index(colours))
    # Zeiss stores the bit depths of two channels behind a pointer, though they would fit in place.
    depths = struct.pack("<HHI", 258, 3, 2)
    data = data.replace(depths + b"\x10\0" * 2, depths + struct.pack("<I", len(data)))
    path.write_bytes(data + b"\x10\0" * 2)
    return path, SPACING


def save_lif(folder):
    steps = dict(zip("TZCYX", PIXELS.strides, strict=True))
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="1" Unit="" '
        f'BytesInc="{steps["C"] * n}" NameOfMeasuredQuantity="" LUTName="Red" IsLUTInverted="0" '
        'BitInc="0"/>'
        for n in range(CHANNELS)
    )
    cubes = "".join(f'<WideFieldChannelInfo FluoCubeName="{name}"/>' for name in NAMES)
    lengths = zip("XYZT", SHAPE[:2:-1] + SHAPE[1::-1], (*np.divide(SPACING, 1e6), 90), strict=True)
    axes = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{size}" Origin="0" BitInc="0" '
        f'Length="{step * (size - 1)}" Unit="{"mmms"[number - 1]}" BytesInc="{steps[axis]}"/>'
        for number, (axis, size, step) in enumerate(lengths, 1)
    )
    text = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data/><Children>'
        f'<Element Name="a"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{axes}</Dimensions></ImageDescription>{cubes}</Image></Data>"
        f'<Memory Size="{PIXELS.nbytes}" MemoryBlockID="M"/></Element>'
        "</Children></Element></LMSDataContainerHeader>"
    ).encode("utf-16-le")
    header = struct.pack("<IIBI", 0x70, len(text) + 5, 42, len(text) // 2)
    block = struct.pack("<IIBQBI2s", 0x70, 16, 42, PIXELS.nbytes, 42, 1, b"M")
    (folder / "a.lif").write_bytes(header + text + block + PIXELS.tobytes())
    return folder / "a.lif", SPACING


EACH_PLANE = {"DeltaT": [1000 * TIMES[t] + 40 * z + c for t, z, c in PLACES]}
FORMATS = {
    "imagej": save_imagej,
    "ome by interval": save_ome("CZTYX", TimeIncrement=1.5, TimeIncrementUnit="min"),
    "ome by plane": save_ome("TZCYX", Plane=EACH_PLANE | {"DeltaTUnit": ["ms"] * len(PLACES)}),
    "linked ome": save_linked,
    "zarr": save_zarr,
    "czi": save_czi(0),
    "czi zstd": save_czi(5),
    "micro-manager": save_micromanager,
    "ndtiff": save_ndtiff,
    "lsm": save_lsm,
    "lif": save_lif,
}


def open_only(path):
    (stack,) = list_positions(path, READ).values()
    return stack


def make_field(spacing=(), **sources):
    channels = tuple(Channel(Role(role), source) for role, source in sources.items())
    return Field("a", "ABC1", channels, spacing=make_spacing(*spacing or [None]))


@pytest.mark.parametrize("form", FORMATS)
def test_a_movie_of_stacks(tmp_path, form):
    path, spacing = FORMATS[form](tmp_path)
    stack = open_only(path)
    assert tuple(map(stack.count, "TZCYX")) == SHAPE
    assert (stack.channel_names, stack.spacing) == (NAMES, spacing)
    assert list(map(stack.read_time, range(FRAMES))) == TIMES
    for frame, plane in itertools.product(range(FRAMES), range(PLANES)):
        field = make_field(
            signal=Source(path, 1, frame=frame), nucleus=Source(path, 0, frame=frame)
        )
        images = read_field(field, ReadSettings(z=plane + 1))
        assert np.array_equal([images.nucleus, images.signal], PIXELS[frame, plane])


def test_deltavision(tmp_path):
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, WIDTH, HEIGHT, len(PLACES), 6)
    struct.pack_into("<3f", header, 40, *SPACING)
    for offset, value in ((96, -16224), (180, FRAMES), (182, 1), (196, 2), (198, 435), (200, 525)):
        struct.pack_into("<h", header, offset, value)
    (tmp_path / "a.dv").write_bytes(header + PIXELS.tobytes())
    stack = open_only(tmp_path / "a.dv")
    assert (stack.channel_names[:2], stack.spacing) == (("435 nm", "525 nm"), SPACING)
    assert np.array_equal(stack.take({"T": 1, "Z": 2, "C": 1}), PIXELS[1, 2, 1])


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_metamorphs_stack(tmp_path, is_calibrated):
    def pack(start):
        """The calibration's values lie at ``start``, after the four entries that point to them."""
        pointers = struct.pack("<8I", 3, is_calibrated, 4, start, 5, start + 8, 6, start + 16)
        scales = pointers + struct.pack("<5I4s", 1, 8, 1, 4, 3, b"um")
        # Each plane has its distance from the next, its Julian day and its time in milliseconds.
        planes = struct.pack("<6I", 1, 2, 2440588, 1500, 2440588, 1500) * PLANES
        return pack_page(8, PIXELS[0, :, 0], [(33628, 4, 4, scales), (33629, 5, PLANES, planes)])

    start = 8 + len(pack(0)) - 24 * PLANES - 24
    (tmp_path / "a.stk").write_bytes(b"II*\0" + struct.pack("<I", 8) + pack(start))
    stack = open_only(tmp_path / "a.stk")
    assert stack.spacing == (SPACING if is_calibrated else (None, None, 0.5))
    assert stack.clock % 86400 == 1.5
    assert np.array_equal([stack.take({"Z": z}) for z in range(PLANES)], PIXELS[0, :, 0])


def test_metamorphs_plane(tmp_path):
    properties = [
        ("spatial-calibration-x", "float", 125),
        ("spatial-calibration-y", "float", 250),
        ("spatial-calibration-units", "string", "nm"),
        ("acquisition-time-local", "time", "19700102 00:00:01.500"),
        ("z-position", "float", 12.5),
        ("_IllumSetting_", "string", "GFP"),
    ]
    text = "".join('<prop id="{}" type="{}" value="{}"/>'.format(*one) for one in properties)
    about = {"description": f"<MetaData><PlaneInfo>{text}</PlaneInfo></MetaData>", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[0, 0, 0], software="MetaSeries", **about)
    stack = open_only(tmp_path / "a.tif")
    assert (stack.channel_names, stack.spacing) == (("GFP",), (0.125, 0.25, None))
    assert (stack.clock, stack.height) == (86401.5, 12.5)


@pytest.mark.parametrize(
    ("plates", "names"),
    [
        ('<Plate Name="A">{1}{0}</Plate>', ["r02c07", "r04c01"]),
        ('<Plate Name="A">{1}</Plate><Plate>{0}</Plate>', ["plate2/r02c07", "A/r04c01"]),
    ],
)
def test_the_wells_of_an_ome_plate(tmp_path, plates, names):
    wells = [
        f'<Well Row="{row}" Column="{column}"><WellSample><ImageRef ID="Image:{number}"/>'
        "</WellSample></Well>"
        for number, (row, column) in enumerate([(1, 6), (3, 0)])
    ]
    images = [describe_ome_image(n, f'<TiffData IFD="{24 * n}" PlaneCount="24"/>') for n in (0, 1)]
    pixels = np.stack([arrange("TCZYX"), arrange("TCZYX") + 7])
    save_ome_file(tmp_path / "a.ome.tif", pixels, plates.format(*wells) + "".join(images))
    stacks = list_positions(tmp_path / "a.ome.tif", READ)
    assert [stack.name for stack in stacks.values()] == names
    assert np.array_equal(stacks[1].take({"T": 2, "Z": 1}), PIXELS[2, 1, 0] + 7)


@pytest.mark.parametrize("axes", ["PZYX", "ZPYX", "ZPXY"])
def test_positions_are_split_along_any_axis(axes):
    pixels = PIXELS[:, :, 0].transpose(["PZYX".index(axis) for axis in axes])
    stacks = Stack(axes, pixels.shape, pixels.__getitem__).split_positions()
    assert np.array_equal([stack.take({"Z": 1}) for stack in stacks], PIXELS[:, 1, 0])


def test_a_binned_stack_is_enlarged_in_every_plane_with_its_gaps(tmp_path):
    y, x = np.indices((HEIGHT, WIDTH), np.float32)
    ramps = np.stack([10 * y + x + 500 * plane for plane in range(1, 6)])
    binned = ramps.reshape(5, HEIGHT // 2, 2, WIDTH // 2, 2).mean(axis=(2, 4))
    binned[2, 0, 5] = np.nan
    tifffile.imwrite(tmp_path / "signal.tif", binned, imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(tmp_path / "cell.tif", PIXELS[0, 0, 0])
    sources = {role: Source(tmp_path / f"{role}.tif") for role in ("signal", "cell")}
    images = read_field(make_field(SPACING, **sources), ReadSettings(z=3))
    assert images.spacing == (0.0625, 0.125, 0.5)
    for plane in (1, 5):
        assert np.allclose(
            images.volumes["signal"][plane]()[1:-1, 1:-1], ramps[plane - 1, 1:-1, 1:-1]
        )
    assert np.array_equal(images.gaps["signal"], (y < 3) & (x > 8) & (x < 13))


@pytest.mark.parametrize(
    ("length", "unit", "microns"),
    [
        *((0.25, unit, 0.25) for unit in ("µm", "μm", "um", r"\u00B5m", "Micron", "microns")),
        *((250, unit, 0.25) for unit in ("nm", "nanometer")),
        *((2.5e-4, unit, 0.25) for unit in ("mm", "millimeter")),
        ("-2.5e-7", "m", 0.25),
        *((length, "um", None) for length in (0.001, 100, "", None)),
        *((0.25, unit, None) for unit in ("inch", "cm", "pixel")),
    ],
)
def test_lengths_in_each_unit(length, unit, microns):
    assert to_microns(length, unit) == microns


def test_durations_in_each_unit():
    units = {0.002: "ms msec millisecond", 2: "s Sec second", 120: "min minute", 7200: "h hr hour"}
    for seconds, words in units.items():
        assert {to_seconds("2", word) for word in words.split()} == {seconds}
    assert to_seconds(2, "frames") is None


def test_a_pixel_of_one_micron_is_not_believed():
    assert make_spacing(1, 1, 1) == (None, None, None)
    assert make_spacing(1, 1, 0.5) == (None, None, 0.5)
    assert make_spacing(0.2, 1, 1) == (0.2, 0.2, 1)
