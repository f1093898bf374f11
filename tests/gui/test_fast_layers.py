import numpy as np
import pytest
from napari import layers
from napari.utils import DirectLabelColormap

from napari_plast.gui.viewer.fast_layers import LabelColours, Labels


@pytest.mark.parametrize(("width", "largest"), [(1, 9), (2, 9), (3, 70_000)])
def test_outlines_are_drawn_as_napari_draws_them(width, largest):
    ids = np.random.default_rng(0).choice(np.int32([0, 0, 1, 2, 5, largest]), (6, 7))
    labels = np.kron(ids, np.ones((9, 9), np.int32))
    colours = {0: "transparent", None: "blue", 2: "orange", 5: "orange"}
    layer = Labels(labels, colormap=LabelColours(color_dict=colours))
    layer.contour = width
    lines = layers.Labels._calculate_contour(layer, labels, (slice(0, 54), slice(0, 63)))
    plain = DirectLabelColormap(color_dict=colours)
    assert np.array_equal(
        layer._slice.image.view, [[plain._data_to_texture(n) for n in row] for row in lines]
    )
    assert np.array_equal(layer.colormap.map(ids), [[plain.map(n) for n in row] for row in ids])
