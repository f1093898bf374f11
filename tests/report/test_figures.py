from itertools import combinations
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from napari_plast import PlastError, Project
from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.exemplars import find_exemplars
from napari_plast.model import Role
from napari_plast.profiles.search import Profiles, scale_to_unit
from napari_plast.report.figures import plan_exemplar_map, plan_heat_map
from napari_plast.report.labels import PointLabels
from napari_plast.report.style import PAGE


def read_texts(figure):
    return [" ".join(text.get_text().split()) for text in figure.axes[0].texts]


def read_svg(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


def measure_bar(figure):
    """The first bar's length in pixels of the image."""
    image, bar = figure.axes[0].images[0], figure.axes[0].patches[0]
    left, right, *_ = image.get_extent()
    return bar.get_width() / (right - left) * image.get_array().shape[1]


def make_profiles(count, groups):
    rng = np.random.default_rng(0)
    group = np.arange(count) % groups
    vectors = rng.normal(size=(groups, 30))[group] + 0.6 * rng.normal(size=(count, 30))
    return Profiles(tuple(f"P{n}" for n in range(count)), scale_to_unit(vectors)), group


def test_a_panel_shows_each_channel_in_the_contrast_that_it_states(shuttling):
    def measure_cytoplasm(figure):
        tiles = [image.get_array() for image in figure.axes[0].images]
        return [tile[26:29, 37, 0].mean() for tile in (tiles[0], tiles[3])], tiles

    shared = shuttling.figures.cells(count=1, labels={"signal": "Msn2"})
    (untreated, drug), tiles = measure_cytoplasm(shared)
    assert (untreated, drug) == pytest.approx((0.25, 0.25), abs=0.05)
    assert np.allclose(tiles[2][..., 1], tiles[0][..., 0])
    assert np.allclose(tiles[2][..., 0], tiles[1][..., 0])
    texts = read_texts(shared)
    assert texts.index("MSN2 untreated") < texts.index("MSN2 drug")
    assert {"Msn2", "DNA", "Merge"} <= set(texts)
    assert "shared by all samples. Merge: Msn2 in green, DNA in magenta" in texts[0]

    separate = shuttling.figures.cells(count=1, contrast="separate")
    assert measure_cytoplasm(separate)[0] == pytest.approx((1, 0.25), abs=0.06)
    assert "separate for each sample" in read_texts(separate)[0]


def test_the_bar_follows_the_file_or_the_correction_that_the_project_remembers(shuttling):
    figure = shuttling.figures.cells(count=1)
    assert "Scale bar: 2 µm (0.1 µm per pixel, from the files)" in read_texts(figure)[0]
    assert measure_bar(figure) == pytest.approx(20, abs=0.01)

    shuttling.set_pixel_size(0.25)
    figure = Project(shuttling.path).figures.cells(count=1)
    assert "Scale bar: 5 µm (0.25 µm per pixel, as entered)" in read_texts(figure)[0]
    assert measure_bar(figure) == pytest.approx(20, abs=0.01)

    shuttling.set_pixel_size(None, "MSN2 [drug]")
    assert {"5 µm", "2 µm"} <= set(read_texts(shuttling.figures.cells(count=1)))
    with pytest.raises(PlastError, match="outside"):
        shuttling.set_pixel_size(65)


def test_neither_another_images_correction_nor_a_cameras_pixel_gives_microns(shuttling):
    shuttling.set_pixel_size(0.25)
    for number in (2, 4):
        path = shuttling.path.parent / f"{number}_gfp.tif"
        camera = {"imagej": True, "resolution": (1 / 6.5, 1 / 6.5), "metadata": {"unit": "um"}}
        tifffile.imwrite(path, tifffile.imread(path) + 1, **camera)
    again = Project.run(shuttling.sources[0], shuttling.path)
    texts = read_texts(again.figures.cells(count=1))
    assert {"5 µm", "20 px"} <= set(texts)


def test_channels_are_aligned_and_an_unknown_pixel_gives_no_microns(project):
    figure = project.figures.cells("SIM001", count=1)
    assert "µm" not in " ".join(read_texts(figure))
    assert "20 px" in read_texts(figure)
    assert measure_bar(figure) == pytest.approx(20, abs=0.01)

    (picture,) = project.picture_cells(project.rank_cells("SIM001")[:1])
    prepared = project.view_field(picture.field).prepared
    assert any(prepared.shifts.nucleus)
    signal, dna = (picture.channels[role][10:-10, 10:-10] for role in (Role.SIGNAL, Role.NUCLEUS))
    centres = [np.argwhere(one > (one.max() + one.min()) / 2).mean(0) for one in (signal, dna)]
    assert np.allclose(*centres, atol=1)


def test_the_command_shows_picked_cells_and_refuses_what_it_cannot_show(shuttling, plast, tmp_path):
    field, out = (
        shuttling.fields().query("condition == 'drug'")["field"].iloc[0],
        tmp_path / "a.svg",
    )
    figure = shuttling.figures.cells(picked=[(field, 5)], channels=["signal"])
    raw = tifffile.imread(shuttling.path.parent / "2_gfp.tif")[68:122, 68:122]
    (image,) = figure.axes[0].images
    assert np.corrcoef(image.get_array()[..., 0].ravel(), raw.ravel())[0, 1] > 0.9999

    options = ("--cell", f"{field}:5", "--show", "signal=$GFP$", "--pixel-size", 0.5)
    plast("panel", shuttling.path, out, "MSN2", *options)
    assert {"$GFP$", "10 µm", "untreated", "drug"} <= set(read_svg(out))
    assert "Typical and picked cells" in " ".join(read_svg(out))
    for bad, why in (
        (("--cell", f"{field}:99"), "no kept cell 99"),
        (("--cell", "5"), "FIELD:NUMBER"),
        (("--show", "cell"), "no channel cell"),
        (("--count", 9), "1 to 8"),
    ):
        assert why in plast("panel", shuttling.path, out, *bad, status=1).err
    image = shuttling.path.parent / "1_gfp.tif"
    assert "Cannot save a plot" in plast("panel", shuttling.path, image, status=1).err


def test_a_project_of_the_signal_alone_shows_cells(project, tmp_path):
    manifest = pd.read_csv(tmp_path / "screen/manifest.csv").query(
        "protein in ('SIM002', 'SIM003')"
    )
    manifest[["protein", "signal"]].to_csv(tmp_path / "screen/signal.csv", index=False)
    whole = Project.run(tmp_path / "screen/signal.csv", tmp_path / "whole")
    (mask,) = (np.array(Image.open(path)) for path in tmp_path.glob("screen/masks/SIM003*"))
    centres = np.rint([picture.centre for picture in whole.typical_cells("SIM003", 3)]).astype(int)
    assert len(set(mask[tuple(centres.T)]) - {0}) == 3
    assert len(whole.figures.cells(count=3).axes[0].images) == 6


def test_a_panel_names_a_compartment_only_where_it_is_called(project, shuttling):
    assert "mitochondrion" in read_texts(project.figures.cells("SIM002"))
    assert "mitochondrion" not in read_texts(project.figures.cells("SIM002", compartments=False))
    assert "compartment" not in " ".join(read_texts(shuttling.figures.cells()))


def test_saved_plots_are_white_titled_and_editable_whatever_the_style(project, plast, tmp_path):
    with matplotlib.style.context("dark_background"):
        before = dict(matplotlib.rcParams)
        for ending in ("png", "svg", "pdf"):
            plast("figure", project.path, "map", tmp_path / f"map.{ending}")
        assert dict(matplotlib.rcParams) == before
    png = Image.open(tmp_path / "map.png")
    assert png.width == int(PAGE * 300)
    assert png.getpixel((0, png.height // 2)) == (255, 255, 255, 255)
    texts = set(read_svg(tmp_path / "map.svg"))
    assert {"Map of 12 localization profiles (MDS)", "nucleus", "SIM001"} <= texts
    pdf = (tmp_path / "map.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert "no plate" in plast("figure", project.path, "plate", tmp_path / "a.png", status=1).err


def test_the_default_map_keeps_groups_apart_and_mds_keeps_distances(monkeypatch):
    monkeypatch.setattr("napari_plast.analysis.embedding.MAP_LIMIT", 200)
    profiles, group = make_profiles(400, 16)
    places = {name: embed_profiles(profiles, name)[["x", "y"]] for name in ("tsne", "mds")}
    purity = {
        name: (group[KDTree(xy).query(xy, 6)[1]] == group[:, None]).mean()
        for name, xy in places.items()
    }
    assert purity["tsne"] > 0.99 > purity["mds"]
    assert not places["tsne"].duplicated().any()
    assert np.corrcoef(pdist(places["mds"]), pdist(profiles.vectors, "cosine"))[0, 1] > 0.6


@pytest.mark.parametrize("size", [(7, 6), (3, 2.5)])
def test_names_on_the_map_never_collide(size):
    profiles, _ = make_profiles(48, 4)
    points, clustering = embed_profiles(profiles), find_exemplars(profiles, 12)
    figure = plan_exemplar_map(points, clustering, str).make_figure()
    figure.set_size_inches(size)
    FigureCanvasAgg(figure).draw()
    (labels,) = figure.findobj(PointLabels)
    assert not any(a.overlaps(b) for (_, a), (_, b) in combinations(labels.placed, 2))
    named = {name for name, _ in labels.placed} & set(clustering.clusters["exemplar"])
    assert len(named) >= len(clustering.clusters) * (1 if size[0] > 3 else 0.5)


def test_the_heat_map_names_the_rows_that_fit():
    scores = pd.DataFrame(np.zeros((900, 3)), [f"P{n}" for n in range(900)], list("abc"))
    figure = plan_heat_map(scores).make_figure()
    axes = figure.axes[0]
    FigureCanvasAgg(figure).draw()
    labels = axes.get_yticklabels()
    assert len(labels) > 30
    assert all(label.get_text() == f"P{label.get_position()[1]:.0f}" for label in labels)
    boxes = [label.get_window_extent() for label in labels]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    axes.set_ylim(120.5, 99.5)
    assert [label.get_text() for label in axes.get_yticklabels()] == list(scores.index[100:121])


def test_the_map_of_wt2_keeps_its_clusters_together(wt2):
    profiles, cluster = wt2.queries().fit.profiles, wt2.clusters().proteins["cluster"].to_numpy()
    places = {name: embed_profiles(profiles, name)[["x", "y"]] for name in ("tsne", "mds")}
    purity = {
        name: (cluster[KDTree(xy).query(xy, 11)[1][:, 1:]] == cluster[:, None]).mean()
        for name, xy in (places | {"profiles": profiles.vectors}).items()
    }
    print(purity)
    assert purity["tsne"] > max(purity["mds"] + 0.05, purity["profiles"] - 0.05)
