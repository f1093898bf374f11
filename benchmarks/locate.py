"""Score `plast locate` and the profiles: ``python -m benchmarks.locate WORK [PART ...]``.

All runs have default settings and no diameter, and the files are renamed to tell nothing.
``--folder DIR`` scores other images, each by itself, and prints only the totals. DIR has a file
NAME.tif for each row of its labels.csv: ``name``, ``accepted`` (joined by ;) and ``group``.
"""

import argparse
import io
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from sklearn.metrics import average_precision_score

from benchmarks import REAL_DATA
from benchmarks.profiles import measure_precision, split_replicates
from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.arrays import Image
from napari_plast.cli import main as plast
from napari_plast.io.images.read import read_image
from napari_plast.patterns.calling import SURE
from napari_plast.patterns.compartments import PUNCTATE
from napari_plast.settings import ProfileSettings, Settings
from napari_plast.simulation.strains import CONTROL

CROPS = {
    "AAC1": ("mitochondrion",),
    "AAC3": ("mitochondrion",),
    **dict.fromkeys(["AAH1", "AAP1", "AAR2"], ("cytoplasm", "nucleus")),
}
REFUSED = {"compartment": "", "confidence": np.nan, "call": "", "reason": "refused"}
NOT_YEAST = (
    "human-fields/*_green.png",
    "human-fields/*_[bry]*[edw].png",
    "animal-cells/*.tif",
    "foxo1-wells/*_GFP.tif",
    "nuclei-dsb/*_image.tif",
    "brightfield-centres/*.tif",
    "phase-crowded/*_image.tif",
    "fission-yeast/*.tif",
    "phase-nuclear/frame100_phase.tif",
    "dic-mito/*_DIC_*.tif",
    "opera-fields/r02c01f03*.tiff",
    "opera-fields/r01*-ch1*.tiff",
)


def read(path: Path) -> Image:
    return read_image(path, Settings().read)


def write_manifest(folder: Path, rows: Iterable[dict[str, object]]) -> Path:
    """Write the arrays among the rows under numbers, and a manifest of them."""
    if not (manifest := folder / "manifest.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        listed = []
        for number, row in enumerate(rows):
            names = {k: f"{number}-{k}.tif" for k, v in row.items() if isinstance(v, np.ndarray)}
            for role, name in names.items():
                tifffile.imwrite(folder / name, row[role])
            listed.append(row | names)
        pd.DataFrame(listed).to_csv(manifest, index=False)
    return manifest


def run_locate(source: Path, *options: str) -> pd.DataFrame:
    """Run the command, in this process. A source that it refuses gets no compartment."""
    with tempfile.TemporaryDirectory() as scratch:
        out, said = Path(scratch, "located.csv"), io.StringIO()
        with redirect_stdout(said), redirect_stderr(said), suppress(SystemExit):
            plast(["locate", str(source), "--out", str(out), "--workers", "1", *options])
        if not out.exists():
            return pd.DataFrame([REFUSED])
        return pd.read_csv(
            out, index_col="protein", keep_default_na=False, na_values={"confidence": ""}
        )


def locate_alone(images: Iterable[Path | Image]) -> pd.DataFrame:
    """Give a row for each file or array, from a run that has nothing else to go by."""
    rows = []
    for image in images:
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(image, Path):
                path = Path(shutil.copy(image, Path(scratch, "P01" + image.suffix)))
            else:
                tifffile.imwrite(path := Path(scratch, "P01.tif"), image.astype(np.float32))
            rows.append(run_locate(path).iloc[0])
    return pd.DataFrame(rows).reset_index(drop=True)


def judge_calls(table: pd.DataFrame, accepted: Iterable[Iterable[str]]) -> pd.DataFrame:
    """Say of each row whether its compartment is right, and whether it has a call, and a wrong one.

    A call of two compartments, or of ``punctate``, stands if an accepted one is among them.
    """
    rows = []
    for row, own in zip(table.itertuples(), map(set, accepted), strict=True):
        named = set(PUNCTATE if row.call == "punctate" else filter(None, row.call.split(" or ")))
        rows.append(
            (row.compartment in own, bool(named), len(named) > 1, bool(named) and not named & own)
        )
    return pd.DataFrame(rows, table.index, ["right", "called", "loosely", "wrongly"])


def describe_totals(judged: pd.DataFrame) -> str:
    right, called, loosely, wrongly = judged.sum()
    return (
        f"{right} of {len(judged)} right ({right / len(judged):.2f}); {called} called "
        f"({loosely} as punctate or as one of two), {wrongly} wrongly"
    )


def report_calls(title: str, table: pd.DataFrame, accepted: Iterable[Iterable[str]]) -> None:
    answers = list(accepted)
    judged, sure = judge_calls(table, answers), table["confidence"] >= SURE
    right = judged["right"].to_numpy()
    print(
        f"{title}: {describe_totals(judged)}. "
        f"Mean confidence {table['confidence'].fillna(0).mean():.2f}; from {SURE} up, "
        f"{table['confidence'][sure].mean():.2f}, of which {right[sure].mean():.2f} are right."
    )
    missed = [
        f"{min(own)} as {name or 'nothing'}"
        for own, name in zip(answers, table["compartment"], strict=True)
    ]
    print(
        "  Missed:",
        pd.Series(missed)[~right].value_counts().head(10).to_dict(),
    )
    print("  No call:", table["reason"][table["reason"] != ""].value_counts().to_dict())


def score_folder(folder: Path) -> None:
    """Print totals only, so that the images can stay unseen."""
    labels = pd.read_csv(folder / "labels.csv", dtype=str, keep_default_na=False)
    table = locate_alone(folder / f"{name}.tif" for name in labels["name"])
    judged = judge_calls(table, [map(str.strip, own.split(";")) for own in labels["accepted"]])
    groups = judged["right"].groupby(labels["group"]).mean()
    print(describe_totals(judged))
    print(f"With each of {len(groups)} groups counted once: {groups.mean():.2f}")


def score_laboratories(work: Path) -> None:
    folder = REAL_DATA / "yeast-labs"
    labels = pd.read_csv(folder / "labels.csv")
    table = locate_alone(folder / f"{name}.tif" for name in labels["name"])
    report_calls("yeast-labs", table, labels["accepted"].str.split(";"))
    paths = [*sorted(folder.glob("stacks/*.tif")), folder / "nce102/Nce102.czi"]
    for path, row in zip(paths, locate_alone(paths).itertuples(), strict=True):
        print(f"  {path.name}: {row.compartment} at {row.confidence:.2f}; {row.call or row.reason}")


def blur(signal: Image, sigma: float, rng: np.random.Generator) -> Image:
    """Blur an image, and add back the noise that this smooths away."""
    noise = 1.4826 * np.median(np.abs(signal - cv2.blur(signal, (3, 3)))) * (9 / 8) ** 0.5
    return cv2.GaussianBlur(signal, (0, 0), sigma) + rng.normal(0, noise, signal.shape)


def score_fields(work: Path) -> None:
    labels = pd.read_csv(REAL_DATA / "ucsf-gfp-fields/labels.csv")
    paths = [REAL_DATA / "ucsf-gfp-fields" / name for name in labels["file"]]
    accepted, images = list(labels["accepted"].str.split(";")), list(map(read, paths))
    report_calls("ucsf-gfp-fields", locate_alone(paths), accepted)
    enlarged = (cv2.resize(image, None, fx=2, fy=2) for image in images)
    report_calls("The same, enlarged twofold", locate_alone(enlarged), accepted)
    rng = np.random.default_rng(0)
    blurred = (blur(image, sigma, rng) for sigma in (1.5, 2.5) for image in images)
    report_calls("The same, blurred by 1.5 and 2.5 px", locate_alone(blurred), 2 * accepted)


def score_cells(work: Path) -> None:
    labels = pd.read_csv(REAL_DATA / "yeast-cells/labels.csv").sort_values("protein")
    folder, truth = REAL_DATA / "yeast-cells/images", np.array(labels["compartment"].tolist())
    alone = locate_alone(folder / f"{name}_GFP.tif" for name in labels["protein"])
    report_calls("yeast-cells, each GFP image alone", alone, truth[:, None].tolist())
    for name in ("auto", "plast"):
        project = Project.run(
            folder, work / f"cells-{name}", {"features": {"set": name}}, workers=1
        )
        profiles = project.queries().fit.profiles
        classes = labels.set_index("protein")["compartment"][list(profiles.proteins)].to_numpy(str)
        others = ~np.eye(len(classes), dtype=bool)
        same = (classes[:, None] == classes)[others].reshape(len(classes), -1)
        cosines = (profiles.vectors @ profiles.vectors.T)[others].reshape(same.shape)
        nearest = same[np.arange(len(same)), cosines.argmax(1)].mean()
        precision = np.mean(
            [
                average_precision_score(*row)
                for row in zip(same, cosines, strict=True)
                if row[0].any()
            ]
        )
        print(
            f"yeast-cells as a project, --features {name}: {len(classes)} profiles, nearest "
            f"neighbour {nearest:.2f}, mean average precision {precision:.2f}"
        )
    rows = (
        {
            "protein": name,
            "signal": read(folder / f"{name}_GFP.tif"),
            "cell": read(folder / f"{name}_cell.tif"),
        }
        for name in labels["protein"]
    )
    table = run_locate(write_manifest(work / "cells", rows))
    report_calls("yeast-cells, with their cell channel", table, truth[:, None].tolist())


def score_refusals(work: Path) -> None:
    rng = np.random.default_rng(0)
    noises = [rng.poisson(level, (512, 512)) for level in (0.1, 5, 500)]
    noises += [cv2.GaussianBlur(rng.normal(size=(512, 512)), (0, 0), blur) for blur in (1, 3, 8)]
    sets = {"noise": noises} | {
        pattern: [read(path) for path in sorted(REAL_DATA.glob(pattern))] for pattern in NOT_YEAST
    }
    atlas = sorted(REAL_DATA.glob("human-patterns/**/*.jp*g"))[::4]
    sets["human-patterns"] = [cv2.imread(str(path))[..., 1] for path in atlas]
    sets["two-colours"] = list(tifffile.imread(REAL_DATA / "two-colours/human_arsenite.tif"))
    for name, images in sets.items():
        found = locate_alone(images).itertuples()
        verdicts = pd.Series([f"CALLED {one.call}" if one.call else one.reason for one in found])
        print(f"{name}: {verdicts.value_counts().to_dict()}")
    screen = simulate(work / "control", proteins=16, control=True, faint=0.25, mixed=0, seed=2)
    truth = pd.read_csv(screen / "truth/proteins.csv", index_col="protein")
    table = run_locate(screen / "manifest.csv", "--control", CONTROL).join(truth["kind"])
    table.loc[CONTROL, "kind"] = "untagged"
    print(
        "With a control:",
        table.replace({"reason": {"": "called"}}).value_counts(["kind", "reason"]).to_dict(),
    )


def simulate(folder: Path, **design: object) -> Path:
    if not folder.exists():
        simulate_screen(folder, ScreenDesign(shape=(300, 320), cells=16, **design))
    return folder


def weaken(signal: Image, share: float, rng: np.random.Generator) -> Image:
    """Keep a share of the signal, and add back the noise that went with the rest."""
    noise = (signal - cv2.blur(signal, (3, 3))).std() * (9 / 8) ** 0.5
    floor = np.quantile(signal, 0.1)
    restored = rng.normal(0, noise * (1 - share**2) ** 0.5, signal.shape)
    return (floor + (signal - floor) * share + restored).astype(np.float32)


def list_crops() -> Iterable[dict[str, object]]:
    rng = np.random.default_rng(0)
    for number, gene in enumerate(CROPS):
        for path in sorted((REAL_DATA / "yeast-crops" / gene).glob("*_gfp.tif")):
            cell = read(path.with_name(path.name.replace("_gfp", "_rfp")))
            row = {"replicate": path.name.split("_")[1], "signal": read(path), "cell": cell}
            yield row | {"protein": f"P{number}"}
            for part in (5, 10) if gene == "AAP1" else ():
                yield row | {"protein": f"W{part}", "signal": weaken(row["signal"], 1 / part, rng)}


def score_crops(work: Path) -> None:
    project = Project.run(
        write_manifest(work / "crops", list_crops()), work / "crops-project", workers=1
    )
    genes = {f"P{number}": gene for number, gene in enumerate(CROPS)}
    table = project.locate().set_index("protein")
    report_calls("yeast-crops", table.loc[list(genes)], CROPS.values())
    for name, gene in genes.items():
        hits = project.search(name).set_index("protein")["dissimilarity"]
        nearest = hits[hits.index.isin(genes)].rename(genes).round(2).to_dict()
        print(f"  {gene}, signal to noise {table['signal_to_noise'][name]:.1f}: {nearest}")
        if gene == "AAP1":
            print(f"  AAP1 from a fifth of it: {hits['W5']:.2f}; from a tenth: {hits['W10']:.2f}")
    groups = [one for one in split_replicates(project) if one.protein.startswith("P")]
    anchored = project.queries().fit.recipe.features.anchored
    print(
        f"  Own replicates retrieved: {measure_precision(groups, ProfileSettings(), anchored):.2f}"
    )


def score_simulated(work: Path) -> None:
    screen = simulate(work / "screen", proteins=80, mixed=0)
    whole = Project.run(screen / "manifest.csv", work / "screen-project", workers=1)
    truth = pd.read_csv(screen / "truth/proteins.csv", index_col="protein")["compartment"]
    table = whole.locate().set_index("protein")
    report_calls("The screen simulator", table, [[name] for name in truth[table.index]])
    nuclear = list(truth.index[truth == "nucleus"][:5])
    manifest = pd.read_csv(screen / "manifest.csv")
    manifest[manifest["protein"].isin(nuclear)].to_csv(screen / "five.csv", index=False)
    alone = Project.run(screen / "five.csv", work / "five-project", workers=1)
    for name, project in (("among 80", whole), ("alone", alone)):
        hits = pd.concat(project.search(protein) for protein in nuclear)
        apart = hits["dissimilarity"][hits["protein"].isin(nuclear)]
        print(f"Five nuclear proteins {name}: {apart.mean():.2f} apart, at most {apart.max():.2f}")


PARTS = {
    "laboratories": score_laboratories,
    "fields": score_fields,
    "cells": score_cells,
    "refusals": score_refusals,
    "crops": score_crops,
    "simulated": score_simulated,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, nargs="?", help="a folder for projects and their images")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    if arguments.folder:
        score_folder(arguments.folder)
    elif arguments.work is None:
        parser.error("give WORK or --folder")
    else:
        for part in arguments.parts or PARTS:
            PARTS[part](arguments.work)


if __name__ == "__main__":
    main()
