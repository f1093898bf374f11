"""Score `plast locate` and the profiles: ``python -m benchmarks.locate WORK [PART ...]``.

All runs have default settings and no diameter, and the files are renamed to tell nothing.
"""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from sklearn.metrics import average_precision_score

from benchmarks import REAL_DATA
from benchmarks.profiles import measure_precision, split_replicates
from benchmarks.timing import time_call
from napari_plast import Project, ScreenDesign, locate, simulate_screen
from napari_plast.arrays import Image
from napari_plast.io.images.read import read_image
from napari_plast.patterns.calling import SURE, weigh_evidence
from napari_plast.patterns.compartments import COMPARTMENTS, PRIOR, PUNCTATE
from napari_plast.patterns.reading import read_patterns
from napari_plast.settings import ProfileSettings, Settings
from napari_plast.simulation.strains import CONTROL
from training.organelles.camera import photograph
from training.organelles.cultures import draw_culture
from training.organelles.scenes import compose_scene, draw_protein

CROPS = {
    "AAC1": ("mitochondrion",),
    "AAC3": ("mitochondrion",),
    **dict.fromkeys(["AAH1", "AAP1", "AAR2"], ("cytoplasm", "nucleus")),
}
NOT_YEAST = (
    "human-fields/*_green.png",
    "human-fields/*_[bry]*[edw].png",
    "animal-cells/*.tif",
    "foxo1-wells/*_GFP.tif",
    "nuclei-dsb/*_image.tif",
    "brightfield-centres/*.tif",
    "phase-crowded/*_image.tif",
    "fission-yeast/*.tif",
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
    out = source.with_name(f"{source.stem}-located.csv")
    command = ["-m", "napari_plast", "locate", source, "--out", out, "--workers", "1", *options]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return pd.read_csv(
        out, index_col="protein", keep_default_na=False, na_values={"confidence": ""}
    )


def report_calls(title: str, table: pd.DataFrame, accepted: Iterable[Iterable[str]]) -> None:
    answers = [{*own, *(["punctate"] if set(own) & set(PUNCTATE) else [])} for own in accepted]
    right, stands = (
        np.array([name in own for name, own in zip(table[column], answers, strict=True)])
        for column in ("compartment", "call")
    )
    called, sure = table["call"] != "", table["confidence"] >= SURE
    print(
        f"{title}: {right.sum()} of {len(table)} right ({right.mean():.2f}); {called.sum()} called "
        f"({(table['call'] == 'punctate').sum()} as punctate), {(called & ~stands).sum()} wrongly. "
        f"Mean confidence {table['confidence'].fillna(0).mean():.2f}; from {SURE} up, "
        f"{table['confidence'][sure].mean():.2f}, of which {right[sure].mean():.2f} are right."
    )
    missed = [
        f"{min(own - {'punctate'})} as {name or 'nothing'}"
        for own, name in zip(answers, table["compartment"], strict=True)
    ]
    print("  Missed:", pd.Series(missed)[~right].value_counts().head(10).to_dict())


def score_fields(work: Path) -> None:
    labels = pd.read_csv(REAL_DATA / "ucsf-gfp-fields/labels.csv")
    images = [read(REAL_DATA / "ucsf-gfp-fields" / name) for name in labels["file"]]
    for zoom in (1, 2):
        rows = (
            {"protein": f"P{number:02}", "signal": cv2.resize(image, None, fx=zoom, fy=zoom)}
            for number, image in enumerate(images)
        )
        table = run_locate(write_manifest(work / f"ucsf-{zoom}", rows))
        report_calls(f"ucsf-gfp-fields × {zoom}", table, labels["accepted"].str.split(";"))


def score_cells(work: Path) -> None:
    labels = pd.read_csv(REAL_DATA / "yeast-cells/labels.csv").sort_values("protein")
    folder, truth = REAL_DATA / "yeast-cells/images", np.array(labels["compartment"].tolist())
    alone = [locate(read(folder / f"{name}_GFP.tif")).compartment for name in labels["protein"]]
    print(f"yeast-cells, each GFP image alone: {np.mean(alone == truth):.2f} right")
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
    for name, images in sets.items():
        found = [locate(image) for image in images]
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


def score_confidence(work: Path) -> None:
    """Calibration on new strains of the simulator that trained the network, by number of cells."""
    rng, strains = np.random.default_rng(1), []
    for culture in (draw_culture(rng, 14) for _ in range(24)):
        for truth in rng.choice(len(PRIOR), 15, p=PRIOR):
            protein = draw_protein(rng, COMPARTMENTS[truth])
            scene = compose_scene(rng, culture, protein, 190, 25, 14)
            seen = read_patterns(photograph(rng, scene.light, 25), scene.bodies[:, 0, :2], 25)
            strains.append((truth, seen.probabilities))
    truths = np.array([truth for truth, _ in strains])
    for most in (2, 3, 4, 5, 7):
        found = np.array([weigh_evidence(cells, most) for _, cells in strains])
        loss = -np.log(found[range(len(found)), truths]).mean()
        print(f"At most {most} cells' evidence: log loss {loss:.3f}")
    for count in (1, 3, 14):
        found = np.array([weigh_evidence(cells[:count]) for _, cells in strains])
        right, sure = found.argmax(1) == truths, found.max(1) >= SURE
        print(
            f"{count} cells: confidence {found.max(1).mean():.2f}, right {right.mean():.2f}; from "
            f"{SURE} up, {found.max(1)[sure].mean():.2f} and {right[sure].mean():.2f}"
        )


def time_network(work: Path) -> None:
    folder = work / "timed"
    if not folder.exists():
        simulate_screen(folder, ScreenDesign(proteins=2, cells=40))
    project = Project.run(folder / "manifest.csv", work / "timed-project", workers=1)
    view = project.view_field(project.fields()["field"][0])
    cv2.setNumThreads(1)
    for one in view.recipe.require_feature_sets().values():
        seconds = time_call(lambda one=one: one.measure([(view.prepared, view.cells)]), 15)
        print(f"{one.name}: {1000 * seconds / len(view.cells.table.kept):.2f} ms a cell")
    command = [sys.executable, "-X", "importtime", "-m", "napari_plast", "locate"]
    image = view.field.signal.path
    imports = subprocess.run([*command, image], check=True, capture_output=True, text=True).stderr
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    print(f"plast locate on one image imports numba: {'numba' in modules}")


PARTS = {
    "fields": score_fields,
    "cells": score_cells,
    "refusals": score_refusals,
    "crops": score_crops,
    "simulated": score_simulated,
    "confidence": score_confidence,
    "speed": time_network,
}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
