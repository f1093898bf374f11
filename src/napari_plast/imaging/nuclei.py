"""Finding nuclei by adaptive threshold, and giving them to cells."""

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.imaging.filters import blur, find_local_maximum, label_filled, resize, shrink
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.scale import disc_area, scale_length, scale_steps
from napari_plast.quantiles import find_quantile

_PAPER_CONTRAST = 60
_WINDOW_RADIUS = 17
_SMOOTHING = 1.5
# The top of the 8-bit scale is at least this share of a typical nucleus's peak. Otherwise
# mitochondrial DNA, far from any nucleus, would be stretched until it passed for one.
_DIMMEST_WHITE = 0.6
_FAINTEST_PEAK = 0.02
# In typical cell areas.
_SMALLEST_NUCLEUS = 0.02
_SUBSTANTIAL_NUCLEUS = 0.05


def find_nuclei(dna: Image, diameter: float, contrast: float = _PAPER_CONTRAST) -> Labels:
    """Label what rises ``contrast`` levels of 255 above the mean of a window a cell wide.

    ``dna`` has had its background subtracted. The 8-bit scale runs from the background to the peak
    of the nearest nucleus, so neither the camera nor one very bright cell changes the result.
    """
    smooth = blur(dna, scale_length(_SMOOTHING, diameter))
    side = scale_steps(2, diameter)
    blocks = shrink(smooth, side)
    block_diameter = diameter / side
    window = 2 * scale_steps(_WINDOW_RADIUS, block_diameter) + 1
    mean = cv2.blur(blocks, (window, window), borderType=cv2.BORDER_REFLECT)
    nearest_peak = find_local_maximum(blocks, scale_steps(6, block_diameter))
    white = np.maximum(nearest_peak, _DIMMEST_WHITE * find_typical_peak(blocks, block_diameter))
    threshold = np.asarray(mean + white * (contrast / 255), np.float32)
    is_bright = smooth > resize(threshold, dna.shape)
    return label_filled(is_bright, _SMALLEST_NUCLEUS * disc_area(diameter))


def find_typical_peak(smooth: Image, diameter: float) -> float:
    """The height of the typical bright spot a cell holds; above every pixel if there is none."""
    # A peak must rise well above the noise. That is judged both from the background's level, which
    # is all noise once it is clipped at zero, and from its local maxima, which matter in the
    # lightly smoothed images of small cells.
    ripples = find_local_maximum(smooth, scale_steps(3, diameter))
    noise_ceiling = max(
        8 * find_quantile(smooth[::2, ::2], 0.25), 4 * find_quantile(ripples[::2, ::2], 0.25)
    )
    is_peak = smooth == find_local_maximum(smooth, scale_steps(12, diameter))
    peaks = np.sort(smooth[is_peak & (smooth > noise_ceiling)])
    if not peaks.size:
        return 10 * float(smooth.max()) + 1
    # If the user cut the background off at black, the noise seems to be nil and its tips pass for
    # peaks, so very faint peaks are dropped.
    peaks = peaks[peaks > _FAINTEST_PEAK * peaks[-min(len(peaks), 5)]]
    # The median is weighted by root height, so neither many specks nor a few glaring spots decide
    # it.
    weight = np.cumsum(np.sqrt(peaks))
    return float(peaks[np.searchsorted(weight, weight[-1] / 2)])


def drop_false_nuclei(nuclei: Labels, dna: Image, bodies: Labels) -> Labels:
    """Remove each nucleus that is under half as bright as another in the same body.

    That is something else which glows, such as a vacuole: the halves of a divided nucleus hold the
    same DNA. One that reaches out of its body is kept, as it may be passing into a bud.
    """
    objects = Objects(nuclei)
    lowest, body, highest = objects.find_quantiles(
        objects.pick(bodies).astype(np.float32), 0, 0.5, 1
    )
    peak = objects.find_maximum(objects.pick(dna))
    owners, owner = np.unique(body, return_inverse=True)
    brightest = np.zeros(len(owners), np.float32)
    np.maximum.at(brightest, owner, peak)
    is_false = (body > 0) & (lowest == highest) & (2 * peak < brightest[owner])
    return objects.paint(objects.ids * ~is_false) if is_false.any() else nuclei


def assign_nuclei(cells: Objects, nuclei: Labels, diameter: float) -> Mask:
    """Say which of the cells' pixels are nuclear, leaving out slivers of a neighbour's nucleus."""
    ids = cells.pick(nuclei)
    nuclear = ids > 0
    pieces, piece, overlap = np.unique(
        ids[nuclear].astype(np.int64) * len(cells) + cells.owner[nuclear],
        return_inverse=True,
        return_counts=True,
    )
    first = (nucleus := pieces // len(cells)).searchsorted(nucleus)
    area = np.bincount(first, overlap)[first]
    enough = np.minimum(area / 4, _SUBSTANTIAL_NUCLEUS * disc_area(diameter))
    nuclear[nuclear] = (overlap >= enough)[piece]
    return nuclear
