import struct
import zlib

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_plast import PlastError, Project
from napari_plast.io import limits
from napari_plast.io.images.read import read_field, read_image
from napari_plast.io.images.stack import Stack
from napari_plast.io.screen.discover import find_screen
from napari_plast.settings import InputSettings, ReadSettings
from napari_plast.simulation.field import FieldDesign, simulate_field
from napari_plast.simulation.optics import smooth

NAMES = ["GFP", "DIC", "DAPI"]


def each(ending, write):
    def save(folder, planes):
        for name, plane in zip(NAMES, planes, strict=True):
            write(folder / f"P_{name}{ending}", plane)

    return save


def tiff(convert=lambda plane: plane, **options):
    return each(".tif", lambda path, plane: tifffile.imwrite(path, convert(plane), **options))


def picture(ending, mode, **options):
    return each(
        ending, lambda path, p: Image.fromarray(to_bytes(p)).convert(mode).save(path, **options)
    )


def to_bytes(plane):
    return np.rint((plane - plane.min()) / np.ptp(plane) * 255).astype(np.uint8)


def defocus(plane):
    blurred = [smooth(plane.astype(np.float32), sigma).astype(np.uint16) for sigma in (4, 2)]
    return np.stack([*blurred, plane, *blurred[::-1]])


def with_gaps(plane):
    plane = plane.astype(np.float32)
    plane[5::37, 3::41] = np.nan
    return plane


def save_ome(folder, planes):
    about = {"axes": "CZYX", "Channel": {"Name": ["DAPI 405", "DIC", "eGFP"]}}
    tifffile.imwrite(
        folder / "P.ome.tif", np.stack([defocus(p) for p in planes[::-1]]), metadata=about
    )


def save_hyperstack(folder, planes):
    about = {"axes": "CYX", "Labels": NAMES}
    tifffile.imwrite(folder / "P.tif", np.stack(planes), imagej=True, metadata=about)


def save_zarr(version):
    def save(folder, planes):
        group = zarr.open_group(folder / "P.ome.zarr", mode="w", zarr_format=version)
        group.create_array("0", data=np.stack(planes))
        scales = {"axes": [{"name": axis} for axis in "cyx"], "datasets": [{"path": "0"}]}
        about = {"multiscales": [scales], "omero": {"channels": [{"label": n} for n in NAMES]}}
        group.attrs.update({"ome": about} if version == 3 else about)

    return save


def save_binned(folder, planes):
    binned = planes[2].reshape(len(planes[2]) // 2, 2, -1, 2).mean(axis=(1, 3))
    tiff()(folder, [*planes[:2], binned])


def save_deltavision(path, plane):
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, plane.shape[1], plane.shape[0], 1, 6)
    for offset, value in ((96, -16224), (180, 1), (196, 1), (198, 525)):
        struct.pack_into("<h", header, offset, value)
    path.write_bytes(header + plane.astype("<u2").tobytes())


FORMS = {
    "png": each(".PNG", lambda path, plane: Image.fromarray(plane).save(path, "png")),
    **{name: tiff(compression=name) for name in ("lzw", "zlib", "packbits", "zstd")},
    "big-endian": tiff(byteorder=">"),
    "12-bit": tiff(lambda plane: np.rint(plane / plane.max() * 4095).astype(np.uint16)),
    "offset": tiff(lambda plane: plane + np.uint16(32768)),
    "float": tiff(lambda plane: plane / 65535),
    "nan": tiff(with_gaps),
    "z-stack": tiff(defocus),
    "rgb tiff": tiff(lambda plane: np.dstack([plane] * 3), photometric="rgb"),
    "tinted": tiff(lambda plane: np.dstack([0 * plane, plane, 0 * plane]), photometric="rgb"),
    "8-bit": picture(".png", "L"),
    "rgba": picture(".png", "RGBA"),
    "jpeg": picture(".jpg", "RGB", quality=95),
    "binned": save_binned,
    "ome": save_ome,
    "hyperstack": save_hyperstack,
    "zarr 2": save_zarr(2),
    "zarr 3": save_zarr(3),
    "deltavision": each(".dv", save_deltavision),
}


@pytest.fixture(scope="module")
def measure(finished):
    """Give the cells of one field saved in some form, and its profile in the finished project."""
    from napari_plast.profiles.cells import ProteinCells
    from napari_plast.project.pipeline.field import process_images

    fit = Project(finished / "project").store.require_fit()
    clean = Project(finished / "project").view_field("SIM002_ver00-A-2000ms").prepared.raw
    planes = [plane.astype(np.uint16) for plane in (clean.signal, clean.cell, clean.nucleus)]

    def describe(images):
        view = process_images(images, fit.recipe)
        values = view.measure()[:, fit.recipe.features.profile_mask]
        return view.cells, fit.model.profile(ProteinCells("P", values)), images.notes

    def measure(folder, save):
        save(folder, planes)
        (field,) = find_screen(folder, InputSettings(), ReadSettings()).fields
        return describe(clean), describe(read_field(field, ReadSettings()))

    return measure


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cells_and_profile(measure, tmp_path, form):
    folder = tmp_path / "Søren's screen v1.2"
    folder.mkdir()
    (cells, profile, _), (other_cells, other_profile, notes) = measure(folder, FORMS[form])
    assert len(other_cells.table.kept) == len(cells.table.kept) > 3
    assert np.mean((cells.labels > 0) == (other_cells.labels > 0)) > 0.995
    if form == "jpeg":
        assert "lossy" in notes[0]
    else:
        assert 1 - profile @ other_profile < 0.01


def test_an_ome_zarr_plate_is_named_by_well(tmp_path):
    for well in ("B/3", "C/4"):
        save_zarr(2)(tmp_path, np.ones((3, 8, 8)))
        (tmp_path / "screen.zarr" / well).mkdir(parents=True)
        (tmp_path / "P.ome.zarr").rename(tmp_path / "screen.zarr" / well / "0")
    for source in (tmp_path, tmp_path / "screen.zarr"):
        fields = find_screen(source, InputSettings(), ReadSettings()).fields
        assert [(field.protein, field.cell.channel) for field in fields] == [("B3", 1), ("C4", 1)]


def test_projections_and_chosen_planes(tmp_path):
    stack = np.random.default_rng(0).integers(100, size=(2, 3, 20, 30)).astype(np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(PlastError, match="2 time points; choose one with `--time`"):
        read_image(path, ReadSettings())
    for z, expected in (("max", stack[1].max(0)), ("mean", stack[1].mean(0)), (3, stack[1, 2])):
        assert np.allclose(read_image(path, ReadSettings(z=z, time=2)), expected)
    assert np.array_equal(read_image(path, ReadSettings(axes="ZTYX", z=1, time=3)), stack[0, 2])
    with pytest.raises(PlastError, match="3 planes"):
        read_image(path, ReadSettings(z=4, time=1))


def test_positions_are_fields_and_planes_may_be_files(tmp_path):
    planes = np.arange(2 * 2 * 16 * 16, dtype=np.uint16).reshape(2, 2, 16, 16)
    with tifffile.TiffWriter(tmp_path / "P.ome.tif") as file:
        for position in planes:
            file.write(position, metadata={"axes": "CYX"})
    inputs = InputSettings(channels={"signal": "2", "cell": "1"})
    fields = find_screen(tmp_path, inputs, ReadSettings()).fields
    assert np.array_equal([read_field(f, ReadSettings()).signal for f in fields], planes[:, 1])
    with pytest.raises(PlastError, match="--channel signal=1"):
        find_screen(tmp_path, InputSettings(), ReadSettings())

    stack = defocus(
        simulate_field("ER", 0, FieldDesign(shape=(64, 64), cells=2)).images.signal.astype(
            np.uint16
        )
    )
    (tmp_path / "opera").mkdir()
    for number, plane in enumerate(stack, 1):
        tifffile.imwrite(tmp_path / f"opera/r01c02f01p0{number}-ch1sk1fk1fl1.tiff", plane)
    inputs = InputSettings(channels={"signal": "ch1"})
    (field,) = find_screen(tmp_path / "opera", inputs, ReadSettings()).fields
    assert (field.id, field.protein) == ("r01c02f01", "r01c02")
    assert np.array_equal(read_field(field, ReadSettings()).signal, stack[2])


@pytest.mark.parametrize(
    ("name", "axis", "advice"), [("P.png", 2, "--channel signal=green"), ("P.tif", 0, "--axes")]
)
def test_what_is_ambiguous_is_asked_about(tmp_path, name, axis, advice):
    planes = np.random.default_rng(0).integers(255, size=(3, 20, 30)).astype(np.uint8)
    if axis:
        Image.fromarray(np.moveaxis(planes, 0, axis)).save(tmp_path / name)
    else:
        tifffile.imwrite(tmp_path / name, planes, photometric="rgb", planarconfig="separate")
    (field,) = find_screen(tmp_path, InputSettings(), ReadSettings()).fields
    with pytest.raises(PlastError, match=advice):
        read_field(field, ReadSettings())
    channels = {"signal": "green", "nucleus": "blue"} if axis else {"signal": "2", "nucleus": "3"}
    (field,) = find_screen(tmp_path, InputSettings(channels=channels), ReadSettings()).fields
    images = read_field(field, ReadSettings())
    assert np.array_equal([images.signal, images.nucleus], planes[1:])


def test_a_wrong_pixel_size_changes_nothing(tmp_path):
    plane = np.arange(400, dtype=np.uint16).reshape(20, 20)
    tifffile.imwrite(tmp_path / "a.tif", plane, resolution=(1e-3, 7), resolutionunit="CENTIMETER")
    assert np.array_equal(read_image(tmp_path / "a.tif", ReadSettings()), plane)


def test_a_huge_plane_is_refused_by_its_header(tmp_path):
    Image.new("L", (4, 4)).save(path := tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    struct.pack_into(">II", data, 16, 90_000, 90_000)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(PlastError, match="past the limit"):
        read_image(path, ReadSettings())


@pytest.mark.parametrize("ending", [".png", ".tif", ".jpg"])
def test_a_truncated_file_is_named(tmp_path, ending):
    noise = np.random.default_rng(0).integers(255, size=(99, 99)).astype(np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"cut{ending}")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(PlastError, match=rf"cut\{ending}"):
        read_image(path, ReadSettings())


@pytest.mark.parametrize(("limit", "most"), [("MAX_PLANES", 5), ("MAX_STACK_PIXELS", 80)])
@pytest.mark.parametrize("is_one_file", [True, False])
def test_a_stack_past_a_limit_is_refused_unread(scope, monkeypatch, limit, most, is_one_file):
    if is_one_file:
        tifffile.imwrite(scope.folder / "SEC7.tif", np.ones((6, 4, 4), np.uint8), photometric=1)
    else:
        scope.save("SEC7_z{1|2|3|4|5|6}.tif")
    monkeypatch.setattr(limits, limit, most)
    monkeypatch.setattr(Stack, "take", None)
    with pytest.raises(PlastError, match=r"has 6 .*past the limit"):
        read_field(scope.find().fields[0], scope.read)
