import numpy as np
import pytest
import tifffile

from napari_plast import Project

SIDE = 130


def draw_cells(rng, ratio, foci=False):
    """Four round cells 30 px across, with that nuclear ratio: signal, nucleus and mask."""
    y, x = np.indices((SIDE, SIDE)) - 5
    radius = np.hypot(y % 60 - 30, x % 60 - 30)
    mask = np.where(radius < 15, y // 60 * 2 + x // 60 + 1, 0).astype(np.uint16)
    level = np.where(radius < 6, ratio * rng.uniform(0.9, 1.1), 1) * 1000.0 * (mask > 0)
    level += foci * 3000 * np.exp(-((y % 60 - 30) ** 2 + (x % 60 - 40) ** 2) / 4)
    return level, 2000.0 * (radius < 6), mask


@pytest.fixture
def run_cells(tmp_path):
    """Run an experiment whose signal ``change`` may alter, given it and its condition."""
    runs = iter(range(99))

    def run(conditions=("WT",), replicates=1, change=None, settings=None, **columns):
        (folder := tmp_path / f"images{next(runs)}").mkdir()
        rng, rows = np.random.default_rng(0), []
        unit, second = columns.get("unit", "replicate"), columns.get("second", "nucleus")
        for at, condition in enumerate(conditions):
            for number in range(replicates):
                signal, dna, mask = draw_cells(rng, 1 + at, columns.get("foci", False))
                signal, dna = (rng.normal(200 + one, 10) for one in (signal, dna))
                signal = change(signal, condition) if change else signal
                names = [f"{at}{number}_{word}.tif" for word in ("GFP", "DAPI", "mask")]
                for name, image in zip(names, (signal, dna, mask), strict=True):
                    axes = {"axes": "ZYX"[-image.ndim :]}
                    image = image if image is mask else image.astype(np.float32)
                    tifffile.imwrite(folder / name, image, imagej=True, metadata=axes)
                place = f"{'ABCD'[at]}0{number + 1}" if unit == "well" else f"day{number}"
                rows.append(",".join(["MSN2", condition, place, *names]))
        heading = f"protein,condition,{unit},signal,{second},mask"
        (folder / "manifest.csv").write_text("\n".join([heading, *rows]), encoding="utf-8")
        fixed = {"segmentation": {"organism": "animal", "diameter": 30}} | (settings or {})
        return Project.run(folder / "manifest.csv", folder / "project", fixed, workers=1)

    return run
