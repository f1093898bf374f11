"""Every format and layout gives the distances that it states, and no others."""

import numpy as np
import pytest
import tifffile
import zarr

PLANES = np.ones((3, 12, 12), np.uint16)


def spacing(scope, options=""):
    return scope.find(options).fields[0].spacing


@pytest.mark.parametrize(
    ("stated", "depth", "expected"),
    [
        ({"X": 0.1, "Y": 0.2, "Z": 300, "ZUnit": "nm"}, 3, (0.1, 0.2, 0.3)),
        ({"X": 0.1, "Z": 1}, 3, (0.1, 0.1, 1)),
        ({"X": 0.1, "Z": 1}, 1, (0.1, 0.1, None)),
        ({"X": 1, "Y": 1, "Z": 1}, 3, (None, None, None)),
    ],
)
def test_ome_tiff(scope, stated, depth, expected):
    about = {"axes": "ZYX"} | {f"PhysicalSize{key}": value for key, value in stated.items()}
    path = scope.folder / "SEC7.ome.tif"
    tifffile.imwrite(path, PLANES[:depth], photometric="minisblack", metadata=about)
    assert spacing(scope) == expected


def test_imagej(scope):
    about = {"axes": "ZYX", "unit": "micron", "spacing": 400, "zunit": "nm"}
    path = scope.folder / "SEC7.tif"
    tifffile.imwrite(path, PLANES, imagej=True, resolution=(10, 5), metadata=about)
    assert spacing(scope) == (0.1, 0.2, 0.4)


def test_ome_zarrs_shared_scale_multiplies_that_of_a_resolution(scope):
    group = zarr.open_group(scope.folder / "SEC7.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=PLANES)
    own, shared = ([{"type": "scale", "scale": s}] for s in ([2, 1, 0.5], [0.25, 0.2, 0.2]))
    entry = {
        "axes": [{"name": axis, "unit": "micrometer"} for axis in "zyx"],
        "datasets": [{"path": "0", "coordinateTransformations": own}],
        "coordinateTransformations": shared,
    }
    group.attrs["multiscales"] = [entry]
    assert spacing(scope) == (0.1, 0.2, 0.5)


def test_harmony_by_the_heights_of_its_planes(scope):
    records = "".join(
        f"<Image><PlaneID>{n}</PlaneID><ChannelID>1</ChannelID><ChannelName>EGFP</ChannelName>"
        "<ImageResolutionX>2E-07</ImageResolutionX><ImageResolutionY>3E-07</ImageResolutionY>"
        f"<PositionZ>{(n - 2) * 5e-7}</PositionZ></Image>"
        for n in (1, 2, 3)
    )
    scope.save("r01c01f01p0{1|2|3}-ch1sk1fk1fl1.tiff")
    scope.write("Index.idx.xml", f"<Data><Images>{records}</Images></Data>")
    assert spacing(scope) == (0.2, 0.3, 0.5)


@pytest.mark.parametrize(
    ("form", "index", "text"),
    [
        (
            "img_000000000_GFP_00{0|1}.tif",
            "metadata.txt",
            '{"Summary": {"PixelSize_um": 0.2, "z-step_um": -0.5}}',
        ),
        (
            "A - 01(fld 1 wv Blue - FITC z {1|2}).tif",
            "plate.xdce",
            '<a pixel_height="0.2" pixel_width="0.2"/><Wavelength z_step="0.5"/>',
        ),
        (
            "x_s01_GFP.tif",
            "x_s01_metadata.csv",
            "PhysicalSizeZ,0.5\nPhysicalSizeY,0.2\nPhysicalSizeX,0.2\n",
        ),
    ],
)
def test_other_indexes(scope, form, index, text):
    scope.save(form).write(index, text)
    assert spacing(scope) == (0.2, 0.2, 0.5)
