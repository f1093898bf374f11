"""Score the segmenters on real and simulated images: ``python -m benchmarks.segmentation``."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import pandas as pd

from benchmarks import REAL_DATA
from napari_plast.arrays import Image, Labels
from napari_plast.imaging.segmentation.diameter import estimate_diameter
from napari_plast.imaging.segmentation.evaluation import evaluate_masks
from napari_plast.imaging.steps import segment_bodies
from napari_plast.io.images.masks import read_mask
from napari_plast.io.images.read import read_image
from napari_plast.settings import ReadSettings, SegmentationSettings, Settings
from napari_plast.simulation.field import simulate_field

Row = dict[str, object]
TRAP_CELL_DIAMETER = 19.0


def read_all(pattern: str, z: int | str = "focus") -> list[Image]:
    read = ReadSettings.model_validate({"z": z})
    return [read_image(path, read) for path in sorted(REAL_DATA.glob(pattern))]


def read_references(pattern: str) -> list[Labels]:
    return [read_mask(path) for path in sorted(REAL_DATA.glob(pattern))]


def segment(
    images: Sequence[Image],
    diameter: float | None = None,
    segmenter: str = "auto",
    nuclei: Sequence[Image] | None = None,
) -> tuple[list[Labels], float]:
    settings = Settings(segmentation=SegmentationSettings(segmenter=segmenter))
    diameter = diameter or estimate_diameter(images) or 30
    channels = zip(images, nuclei or [None] * len(images), strict=True)
    return [segment_bodies(*pair, settings, diameter).bodies for pair in channels], diameter


def score(name: str, found: tuple[list[Labels], float], references: Sequence[Labels]) -> Row:
    loose, strict = evaluate_masks(zip(found[0], references, strict=True)).to_dict("records")
    counts = {
        key: loose[key] for key in ("found", "reference", "f1", "boundary_error", "rand_error")
    }
    return {"set": name, "diameter": found[1], **counts, "f1 at 0.75": strict["f1"]}


def score_centres() -> Row:
    masks, diameter = segment(read_all("brightfield-centres/*.tif"))
    centres = pd.read_csv(REAL_DATA / "brightfield-centres" / "regionprops.csv")
    found = expected = matched = 0
    for mask, frame in zip(masks, (0, 9, 19), strict=True):
        points = centres[centres["frame"] == frame]
        hit = mask[points["Position_Y"].astype(int), points["Position_X"].astype(int)]
        found, expected = found + len(np.unique(mask)) - 1, expected + len(points)
        matched += len(set(hit.tolist()) - {0})
    counts = {"found": found, "reference": expected, "f1": 2 * matched / (found + expected)}
    return {"set": "brightfield-centres", "diameter": diameter, **counts}


def score_sets() -> Iterator[Row]:
    (dic,), (outlines,) = read_all("dic-mito/*DIC*"), read_references("dic-mito/*labels*")
    yield score("dic-mito", segment([dic]), [outlines])
    half = cv2.resize(dic, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    yield score("dic-mito, halved", segment([half]), [outlines[::2, ::2]])
    yield score("dic-mito, turned", segment([np.rot90(dic).copy()]), [np.rot90(outlines)])
    eight_bit = np.rint((dic - dic.min()) / np.ptp(dic) * 255)
    yield score("dic-mito, 8-bit", segment([eight_bit]), [outlines])
    phase, outlines = read_all("phase-nuclear/*phase*"), read_references("phase-nuclear/*labels*")
    yield score("phase-nuclear", found := segment(phase), outlines)
    nuclei = [
        cv2.resize(image, phase[0].shape[::-1]) for image in read_all("phase-nuclear/*nuclear*")
    ]
    for name in ("watershed", "graphical"):
        yield score(f"phase-nuclear, {name}", segment(phase, found[1], name, nuclei), outlines)
    yield score_centres()
    traps = segment(read_all("brightfield-traps/*bf*", z=2), TRAP_CELL_DIAMETER)
    yield score("brightfield-traps", traps, read_references("brightfield-traps/*labels*"))
    noise = np.random.default_rng(0).normal(500, 20, (512, 535)).astype(np.float32)
    for name, images in {
        "opera, empty": read_all("opera-fields/r02*ch3*"),
        "noise": [noise],
    }.items():
        masks, diameter = segment(images)
        yield {"set": name, "diameter": diameter, "found": int(masks[0].max()), "reference": 0}
    fields = [simulate_field("cytoplasm", seed) for seed in range(4)]
    cells, dna = [f.images.cell for f in fields], [f.images.nucleus for f in fields]
    for name in ("network", "watershed", "graphical"):
        yield score(
            f"simulated DIC, {name}", segment(cells, 30, name, dna), [f.bodies for f in fields]
        )


if __name__ == "__main__":
    print(pd.DataFrame(score_sets()).round(3).to_string(index=False, na_rep=""))
