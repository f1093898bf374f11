import numpy as np
import pytest
import tifffile

from napari_plast import PlastError
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.diagnosis.checking import find_unreadable
from napari_plast.model import Role
from napari_plast.settings import InputSettings


def markers(scope, field):
    """Give the number in the first pixel of each marker."""
    return {key: int(plane[0, 0]) for key, plane in read_field(field, scope.read).markers.items()}


def save_channels(scope, name, channels):
    planes = np.ones((len(channels), 12, 12), np.uint8).cumsum(axis=0, dtype=np.uint8)
    about = {"axes": "CYX", "Channel": {"Name": channels}}
    tifffile.imwrite(scope.folder / name, planes, photometric="minisblack", metadata=about)


@pytest.mark.parametrize("other", [["SD 561", "SD 488"], ["DIC", "SD 488", "SD 561"]])
def test_colours_in_two_orders_are_chosen_by_name_and_never_by_number(scope, other):
    scope.folder.mkdir(exist_ok=True)
    save_channels(scope, "SEC7.ome.tif", ["SD 488", "SD 561"])
    save_channels(scope, "VPH1.ome.tif", other)
    offers = ["--channel 'signal=SD 488'", "--channel 'signal=SD 561'"]
    assert [one.replace('"', "'") for one in scope.advise()] == offers
    with pytest.raises(PlastError, match=f"1 is SD 488 in SEC7 but {other[0]} in VPH1"):
        scope.find("--channel signal=1")


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("mCherry", "mCherry"),
        ("MCHERRY", "mCherry"),
        ("rfp", "RFP"),
        ("mscarlet3", "mScarlet3"),
        ("FM4-64", "FM4-64"),
        ("fm464", "FM4-64"),
        ("Alexa 568", "Alexa 568"),
        ("MitoTracker", "MitoTracker"),
        ("texas_red", "Texas Red"),
    ],
)
@pytest.mark.parametrize(
    "form", ["{SEC7|VPH1}_%s_1", "{SEC7|VPH1}-GFP_z{1|2}_%s", "%s/{SEC7|VPH1}"]
)
def test_a_marker_is_known_by_its_word_and_changes_nothing_else(scope, form, word, name):
    before = scope.save(form % "{GFP|DIC}" + ".tif").find()
    after = scope.save(form % word + ".tif").find()
    assert [field.without([Role.MARKER]) for field in after.fields] == list(before.fields)
    assert (len(after.fields), after.ignored, after.incomplete) == (2, (), ())
    for field in after.fields:
        assert [channel.name for channel in field.channels] == ["GFP", "DIC", name]
        origin = scope.names[markers(scope, field)[f"marker_{name}"]]
        assert (word in origin, field.protein in origin) == (True, True)
    assert scope.find("--channel marker=none").fields == before.fields


@pytest.mark.parametrize(
    ("form", "samples"),
    [
        ("{NUP49|SEC7}-mCherry_{GFP|DIC}", ["NUP49", "SEC7"]),
        ("VPH1{|_FM4-64}_{GFP|DIC}", ["VPH1", "VPH1 [FM4-64]"]),
        ("{NUP49|SEC7}_RFP", ["NUP49", "SEC7"]),
    ],
)
def test_a_dye_in_a_samples_name_or_alone_is_no_marker(scope, form, samples):
    fields = scope.save(f"{form}.tif").find().fields
    assert [field.sample.name for field in fields] == samples
    assert not any(field.has(Role.MARKER) for field in fields)


def test_every_channel_in_a_file_is_used_or_listed_with_the_way_to_use_it(scope):
    save_channels(scope, "SEC7.ome.tif", ["DIC", "GFP", "Cy5", "Cam 2", "DAPI"])
    screen = scope.find()
    assert markers(scope, screen.fields[0]) == {"marker_Cy5": 3}
    (unused,) = screen.ignored
    assert unused.name == "SEC7.ome.tif (channel 4)"
    screen = scope.find(unused.reason.partition("add ")[2] + " --channel marker=dapi")
    assert markers(scope, screen.fields[0]) == {"marker_Cam 2": 4, "marker_DAPI": 5}
    assert scope.numbers(screen.fields[0]) == [2, 1, 5]
    assert [unused.name for unused in screen.ignored] == ["SEC7.ome.tif (channel 3)"]


def test_markers_keep_apart_and_have_one_spelling(scope):
    save_channels(scope, "SEC7.ome.tif", ["GFP", "Pex3", "Cy5", "Cy5", ""])
    save_channels(scope, "VPH1.ome.tif", ["GFP", "PEX3", "Cy5", "Cy5", ""])
    screen = scope.find("--channel marker=pex3 --channel marker=Cy5 --channel marker=5")
    expected = {"marker_Pex3": 2, "marker_Cy5 3": 3, "marker_Cy5 4": 4, "marker_channel5": 5}
    assert [markers(scope, field) for field in screen.fields] == [expected] * 2


def test_a_marker_takes_the_users_name(scope):
    save_channels(scope, "SEC7.ome.tif", ["", "GFP", "Cy5", ""])
    screen = scope.find("--channel marker_Pex3=1 --channel marker_Vph1_RFP=cy5 --channel marker=4")
    expected = {"marker_Pex3": 1, "marker_Vph1_RFP": 3, "marker_channel4": 4}
    assert markers(scope, screen.fields[0]) == expected
    with pytest.raises(ValueError, match="signal_A is no role"):
        InputSettings(channels={"signal_A": "1"})


@pytest.mark.parametrize("form", ["%s", "{Eci1|Pex3}_%s", "{Eci1|Pex3}/%s"])
def test_files_may_be_called_protein_and_marker(scope, form):
    field = scope.save(form % "{brightfield|marker|protein}" + ".tif").find().fields[0]
    shown = {key: source.path.stem.rpartition("_")[2] for key, source in field.sources.items()}
    assert shown == {"signal": "protein", "cell": "brightfield", "marker": "marker"}
    assert field.id in ("protein", "Eci1")


def test_the_users_marker_is_never_the_signal(scope):
    (field,) = scope.save("SEC7_{GFP|YFP}.tif").find("--channel marker=GFP").fields
    assert (scope.numbers(field), markers(scope, field)) == ([2], {"marker_GFP": 1})
    with pytest.raises(PlastError, match="as the signal and as a marker"):
        scope.find("--channel marker=GFP --channel signal=gfp")
    with pytest.raises(PlastError, match="No field has the marker channel 'RFP'"):
        scope.find("--channel marker=RFP --channel signal=gfp")


def test_advice_keeps_the_markers(scope):
    (advice,) = scope.save("SEC7_c{1|2|3}.tif").advise("--channel marker=c1 --channel marker=c3")
    assert markers(scope, scope.find(advice).fields[0]) == {"marker_c1": 1, "marker_c3": 3}


def test_a_field_is_measured_without_a_marker_that_is_unfit(scope):
    scope.save("{A|B|C|D|E}x_GFP.tif", "Ax_RFP.tif").write("Bx_RFP.tif", "cut short")
    tifffile.imwrite(scope.folder / "Cx_RFP.tif", np.ones((9, 7), np.uint8))
    tifffile.imwrite(scope.folder / "Dx_RFP.tif", np.full((2, 2), 9, np.uint8))
    screen = scope.find()
    images = [read_field(field, scope.read) for field in screen.fields]
    assert [list(one.markers) for one in images] == [["marker_RFP"], [], [], ["marker_RFP"], []]
    assert {plane.shape for one in images for plane in one.planes.values()} == {(4, 4)}
    assert "Bx_RFP.tif" in images[1].notes[0]
    assert find_unreadable(screen, scope.read) == []
    assert "Fields that lack the marker RFP: 1." in screen.notes


@pytest.mark.parametrize(
    ("headings", "keys"),
    [
        ("marker,metadata_x", ["marker"]),
        ("marker_Pex3,Marker Sec7", ["marker_Pex3", "marker_Sec7"]),
        ("mcherry file,Cy5", ["marker_mCherry", "marker_Cy5"]),
    ],
)
def test_a_manifests_markers(scope, headings, keys):
    scope.save("{a|b|c|d}.tif").write(
        "m.csv", f"protein,signal,{headings}\nA,a.tif,b.tif,c.tif\nB,d.tif,,\n"
    )
    first, second = scope.find(source="m.csv").fields
    assert markers(scope, first) == dict(zip(keys, (2, 3), strict=False))
    assert not second.has(Role.MARKER)
    assert not scope.find("--channel marker=none", "m.csv").fields[0].has(Role.MARKER)


def test_a_selection_marker_in_a_manifest_is_metadata(scope):
    scope.write("m.csv", "protein,signal,marker\nA,a.tif,KanMX\n")
    (field,) = scope.find(source="m.csv").fields
    assert (list(field.sources), field.metadata) == (["signal"], (("marker", "KanMX"),))


@pytest.mark.parametrize(
    ("given", "words"),
    [("RFP", ("RFP",)), (["RFP", "Cy5", "RFP"], ("RFP", "Cy5")), ("None", ()), ([], ())],
)
def test_markers_in_the_settings(given, words):
    settings = InputSettings(channels={"marker": given, "cell": "BF"})
    assert (settings.markers, settings.words) == (words, {"cell": "BF"})
    assert InputSettings.model_validate_json(settings.model_dump_json()) == settings


def test_the_tagged_gene_is_the_protein_and_other_genes_are_genotypes(scope):
    screen = scope.save("{WT 316|9ArrD Aly2|9ArrD Rod1} Git1GFPA_00{2|3}.tif").find()
    conditions = ["9ArrD Aly2", "9ArrD Rod1", "WT"]
    assert [field.sample for field in screen.fields[::2]] == [("Git1", c) for c in conditions]
