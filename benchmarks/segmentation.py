"""Score the segmenters on real and simulated images: ``python -m benchmarks.segmentation``."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from matplotlib.image import imsave
from skimage.segmentation import mark_boundaries

import napari_plast
from benchmarks import REAL_DATA, eyepieces
from napari_plast.arrays import Image, Labels
from napari_plast.imaging.recognition import recognise
from napari_plast.imaging.steps import segment_bodies
from napari_plast.io.images.masks import read_mask
from napari_plast.io.images.read import read_image
from napari_plast.model import FieldImages
from napari_plast.settings import ReadSettings, SegmentationSettings, Settings
from napari_plast.simulation.field import simulate_field

Row = dict[str, object]
# Sets with no reference outlines: the image, its nuclei, and the segmenter.
TO_LOOK_AT = (
    ("animal-cells/*_image*", "animal-cells/*_nucleus*", "auto"),
    ("human-fields/*red*", "human-fields/*blue*", "auto"),
    ("phase-elongated/*", None, "auto"),
    ("brightfield-defocused/pos07dirty*", None, "auto"),
    ("fission-yeast/*", None, "auto"),
    ("fluorescence-sparse/*.tif", None, "auto"),
    ("fluorescence-sparse/*.tif", None, "stain"),
    ("ucsf-gfp-fields/*g", None, "signal"),
)
# The image, its nuclei, and what it shows.
ORGANISMS = (
    ("opera-fields/r01*ch3*", "opera-fields/r01*ch2*", "budding-yeast"),
    ("opera-fields/r01*ch3*", None, "budding-yeast"),
    ("phase-elongated/*", None, "budding-yeast"),
    ("dic-mito/*DIC*", None, "budding-yeast"),
    ("fission-yeast/*", None, "fission-yeast"),
    ("animal-cells/*_image*", "animal-cells/*_nucleus*", "animal"),
    ("human-fields/*red*", "human-fields/*blue*", "animal"),
    ("nuclei-dsb/*_image.tif", None, "animal"),
)
# The image, its outlines, and how many photographs are made of it.
THROUGH_EYEPIECES = (
    ("photograph/*image*", "photograph/*labels*", 16),
    ("dic-mito/*DIC*", "dic-mito/*labels*", 6),
    ("brightfield-defocused/pos4t10_image*", "brightfield-defocused/pos4t10_labels*", 4),
)
# Run by both versions, so it uses only what both have.
TIMING = """
import json, sys, cv2, numpy
from benchmarks.timing import time_call
from napari_plast import segment
from napari_plast.imaging.steps import segment_bodies
from napari_plast.settings import Settings
cv2.setNumThreads(1)
image, diameter = numpy.load(sys.argv[1]), float(sys.argv[2])
print(json.dumps({
    "a field of a screen": time_call(lambda: segment_bodies(image, None, Settings(), diameter), 15),
    "with size and organism": time_call(lambda: segment(image), 3),
}))
"""


def read_all(pattern: str) -> list[Image]:
    return [read_image(path, ReadSettings()) for path in sorted(REAL_DATA.glob(pattern))]


def read_references(pattern: str) -> list[Labels]:
    return [read_mask(path) for path in sorted(REAL_DATA.glob(pattern))]


def segment(
    images: Sequence[Image],
    diameter: float | None = None,
    segmenter: str = "auto",
    nuclei: Sequence[Image] | None = None,
) -> tuple[list[Labels], float]:
    """Outline images as one screen, with one diameter."""
    settings = Settings(segmentation=SegmentationSettings(segmenter=segmenter, diameter=diameter))
    channels = list(zip(images, nuclei or [None] * len(images), strict=True))
    found = recognise([FieldImages.of(cell, cell, dna) for cell, dna in channels], settings)
    settings = settings.with_organism(found.organism)
    masks = [segment_bodies(*pair, settings, found.diameter).bodies for pair in channels]
    return masks, found.diameter


def segment_each(images: Sequence[Image]) -> tuple[list[Labels], float]:
    """Outline each image by itself, as ``plast segment`` does."""
    return [napari_plast.segment(image).bodies for image in images], np.nan


def score(name: str, found: tuple[list[Labels], float], references: Sequence[Labels]) -> Row:
    loose, strict = napari_plast.evaluate_masks(zip(found[0], references, strict=True)).to_dict(
        "records"
    )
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
    traps = segment(read_all("brightfield-traps/*bf*"))
    yield score("brightfield-traps", traps, read_references("brightfield-traps/*labels*"))
    for pattern in (
        "brightfield-defocused/pos4*",
        "nuclei-dsb/*",
        "phase-crowded/*",
        "photograph/*",
    ):
        found = segment_each(read_all(f"{pattern}_image.tif"))
        yield score(pattern.split("/")[0], found, read_references(f"{pattern}_labels.tif"))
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
    for pattern in ("cytoplasm", "mitochondrion", "nucleus"):
        fields = [simulate_field(pattern, seed) for seed in range(2)]
        found = segment([field.images.signal for field in fields], segmenter="signal")
        yield score(f"simulated {pattern}, signal", found, [field.bodies for field in fields])


def score_eyepieces() -> Iterator[Row]:
    """Real images with a phone's flaws, whole and with most of their cells painted out."""
    for (image, labels, count), is_sparse in product(THROUGH_EYEPIECES, (False, True)):
        pair = read_all(image)[0], read_references(labels)[0]
        images, references = zip(*eyepieces.spoil(*pair, count, is_sparse, seed=2), strict=True)
        name = f"{image.split('/')[0]}, spoilt{' and sparse' if is_sparse else ''}"
        yield score(name, segment_each(images), references)


def count_bodies(pictures: Path | None) -> Iterator[Row]:
    """What is found where there are no reference outlines, with pictures to judge it by."""
    for pattern, nuclear, segmenter in TO_LOOK_AT:
        paths = sorted(REAL_DATA.glob(pattern))
        nuclei = read_all(nuclear) if nuclear else [None] * len(paths)
        for path, image, dna in zip(paths, read_all(pattern), nuclei, strict=True):
            found = napari_plast.segment(image, dna, segmenter)
            row = {"image": f"{path.parent.name}/{path.stem[:20]}", "segmenter": segmenter}
            yield row | {
                "organism": found.organism,
                "diameter": found.diameter,
                "found": len(np.unique(found.bodies)) - 1,
            }
            if pictures:
                grey = np.interp(image, np.percentile(image, [0.1, 99.9]), [0, 1])
                drawn = mark_boundaries(grey, found.bodies, (1, 0, 0), mode="inner")
                pictures.mkdir(parents=True, exist_ok=True)
                imsave(pictures / f"{path.parent.name}-{path.stem}-{segmenter}.png", drawn)


def count_recognised() -> Iterator[Row]:
    """How often the organism is right, from one image, its mirror images, or a quarter of it."""
    for pattern, nuclear, organism in ORGANISMS:
        images = read_all(pattern)
        pairs = list(
            zip(images, read_all(nuclear) if nuclear else [None] * len(images), strict=True)
        )
        quarters = [part for pair in pairs for part in zip(*map(cut_quarters, pair), strict=True)]
        mirrored = [
            [image if image is None else np.flip(image, axes).copy() for image in pair]
            for pair in pairs
            for axes in (0, 1, (0, 1))
        ]
        row: Row = {"set": pattern.split("/")[0], "with nuclei": bool(nuclear), "is": organism}
        for name, views in {"whole": pairs, "mirrored": mirrored, "quarters": quarters}.items():
            right = sum(napari_plast.segment(*view).organism == organism for view in views)
            row[name] = f"{right} of {len(views)}"
        yield row


def cut_quarters(image: Image | None) -> list[Image | None]:
    if image is None:
        return [None] * 4
    return [part for half in np.array_split(image, 2) for part in np.array_split(half, 2, axis=1)]


def count_kept() -> str:
    """How many of the human cells that came with masks pass quality control."""
    with tempfile.TemporaryDirectory() as folder:
        project = napari_plast.Project.run(
            REAL_DATA / "foxo1-wells/manifest.csv", Path(folder), workers=1
        )
        fields = project.fields()
    kept, dropped = fields["cells"].sum(), fields["dropped"].sum()
    return f"foxo1-wells keeps {kept} of {kept + dropped} cells."


def time_version(package: Path, image: Path, diameter: float) -> dict[str, float]:
    command = [sys.executable, "-c", TIMING, image, str(diameter)]
    return json.loads(
        subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(package)})
    )


def compare_speed(source: Path) -> Iterator[Row]:
    """Processor seconds to outline yeast, here and by the version whose ``src`` is ``source``."""
    images = {
        "simulated DIC": (simulate_field("ER", 0).images.cell, 30),
        "dic-mito": (read_all("dic-mito/*DIC*")[0], 68),
    }
    for name, (image, diameter) in images.items():
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder) / "image.npy", image)
            packages = (Path(napari_plast.__file__).parents[1], source)
            # By turns, and the best of each, since other work on the machine only ever slows one.
            runs = [[time_version(one, path, diameter) for one in packages] for _ in range(3)]
        this, other = (pd.DataFrame(times).min() for times in zip(*runs, strict=True))
        for step, seconds in this.items():
            yield {"image": name, "step": step, "seconds": seconds, "ratio": seconds / other[step]}


def show(rows: Iterator[Row]) -> None:
    print(pd.DataFrame(rows).round(3).to_string(index=False, na_rep=""), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder in which to draw outlines")
    parser.add_argument("--against", type=Path, help="another version's src folder, to time")
    arguments = parser.parse_args()
    for rows in (score_sets(), score_eyepieces(), count_bodies(arguments.pictures)):
        show(rows)
    show(count_recognised())
    print(count_kept())
    if arguments.against:
        show(compare_speed(arguments.against))


if __name__ == "__main__":
    main()
