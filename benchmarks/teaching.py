"""How well classes are taught, on real cells: ``python -m benchmarks.teaching WORK_FOLDER``.

cp_measure's features with a random forest, which stand for CellProfiler Analyst, are scored beside
ours if it is installed. Name some of `PARTS` after the folder to run only those; ``speed`` times
the window in a project of 100,000 simulated cells.
"""

import argparse
import shutil
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from sklearn.ensemble import RandomForestClassifier

from benchmarks import REAL_DATA
from benchmarks.profiles import CROPS
from napari_plast import PlastError, Project
from napari_plast.analysis.teaching.learner import Learner, choose_unsure
from napari_plast.analysis.teaching.space import Block, Space
from napari_plast.arrays import Indices, Matrix
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field

DRAWS = 20
PAGE = 12
"""As many cells as the gallery shows."""


def score(truth: pd.Series, predicted: pd.Series) -> float:
    """Balanced accuracy. A cell with no prediction is wrong."""
    return float((predicted.reindex(truth.index) == truth).groupby(truth).mean().mean())


def draw_examples(truth: pd.Series, each: int, seed: int) -> pd.Series:
    return truth.sample(frac=1, random_state=seed).groupby(truth).head(each)


def measure_peer(project: Project, cells: pd.DataFrame) -> pd.DataFrame:
    """cp_measure's core features of the signal, in our outlines."""
    from cp_measure.bulk import get_core_measurements

    rows = {}
    for protein, field, cell in cells[["field", "cell"]].itertuples():
        found = project.view_field(field).cells
        mask, signal = (found.labels == cell).astype(np.int32), found.signal / found.signal.max()
        measured = (measure(mask, signal) for measure in get_core_measurements().values())
        rows[protein] = {name: values[0] for one in measured for name, values in one.items()}
    return pd.DataFrame.from_dict(rows, "index").replace([np.inf, -np.inf], np.nan).fillna(0)


def score_few_examples(work: Path) -> None:
    """Through `Project.teaching`. Classes with only two cells are taught but cannot be tested."""
    project = Project.run(REAL_DATA / "yeast-cells/images", work / "cells", workers=1)
    truth = pd.read_csv(REAL_DATA / "yeast-cells/labels.csv", index_col=0)["compartment"]
    kept = project.cells().query("reason == ''")[["protein", "field", "cell", "y", "x"]]
    middle = kept.iloc[np.argsort(np.hypot(kept["y"] - 40, kept["x"] - 40))]
    middle = middle.drop_duplicates("protein").set_index("protein").sort_index()[["field", "cell"]]
    peer = measure_peer(project, middle) if find_spec("cp_measure") else None
    scores, answers = [], []
    for seed in range(DRAWS):
        examples = draw_examples(truth[middle.index], 2, seed)
        project.teaching.teach(middle.loc[examples.index].assign(**{"class": examples}))
        classed = middle.merge(project.teaching.cells()).set_index("protein")
        tested = truth.drop(examples.index)
        scores.append({"ours": score(tested, classed["class"])})
        answers.append(classed.assign(right=classed["class"] == truth[classed.index]))
        if peer is not None:
            forest = RandomForestClassifier(300, random_state=seed)
            predicted = forest.fit(peer.loc[examples.index], examples).predict(peer)
            scores[-1]["cp_measure, forest"] = score(tested, pd.Series(predicted, peer.index))
    print(f"yeast-cells, two examples a class; {len(middle)} of {len(truth)} cells were kept")
    print(pd.DataFrame(scores).agg(["mean", "std"]).round(3).to_string())
    others = pd.concat(answers).query("not example")
    bins = pd.cut(others["confidence"], [0, 0.3, 0.5, 0.7, 1])
    print(others.groupby(bins)["right"].agg(["size", "mean"]).round(2).to_string())


def follow_suggestions(rows: Matrix, labels: Indices, seed: int, is_guided: bool) -> list[float]:
    """Start with two examples a class, add pages of them, and test on two fifths of the cells."""
    rng = np.random.default_rng(seed)
    is_open, truth = rng.random(len(rows)) < 0.6, pd.Series(labels)
    tested, curve = truth[~is_open], []
    examples = draw_examples(truth[is_open], 2, seed).index.to_numpy()
    for _ in range(17):
        is_open[examples] = False
        learner = Learner.fit(rows[examples], labels[examples])
        curve.append(score(tested, pd.Series(learner.predict(rows)[0])))
        random = rng.choice(np.flatnonzero(is_open), PAGE, replace=False)
        more = choose_unsure(learner, rows, is_open, PAGE) if is_guided else random
        examples = np.append(examples, more)
    return curve


def list_tasks(work: Path) -> Iterator[tuple[str, Matrix, pd.Series]]:
    def read(project: Project) -> tuple[Matrix, pd.DataFrame]:
        edition = project.lesson.read_edition()
        pool = edition.read_pool(edition.space)
        return pool.features, pool.table

    table = pd.read_csv(REAL_DATA / "hela-features/cells.csv")
    values = table.drop(columns="protein").to_numpy(np.float32)
    space = Space.fit(values, [Block(np.arange(values.shape[1]))])
    yield "hela-features, 10 probes", space.place(values), table["protein"]
    rows, table = read(
        Project.run(REAL_DATA / "foxo1-wells/manifest.csv", work / "foxo1", workers=1)
    )
    yield "foxo1-wells, treated or not", rows, table["condition"]
    crops = Project.run(REAL_DATA / "yeast-crops", work / "crops", {"input": CROPS}, workers=1)
    rows, table = read(crops)
    yield "yeast-crops, mitochondrial or not", rows, table["protein"].str.startswith("AAC")


def score_suggestions(work: Path) -> None:
    for name, rows, truth in list_tasks(work):
        labels = pd.factorize(truth, sort=True)[0]
        curves = pd.DataFrame(
            {
                how: np.mean(
                    [follow_suggestions(rows, labels, s, how != "random") for s in range(DRAWS)], 0
                )
                for how in ("random", "suggested")
            }
        )
        curves.index = 2 * truth.nunique() + PAGE * curves.index
        goal = curves["random"].iloc[-1]
        print(f"\n{name}: balanced accuracy by the number of examples")
        print(curves.iloc[[0, 1, 2, 4, 8, 12, 16]].T.round(3).to_string())
        print(f"examples to reach {goal:.3f}:", curves.ge(goal).idxmax().to_dict())


def score_other_projects(work: Path) -> None:
    """Teach on two fields of each protein of yeast-crops, and use that elsewhere."""
    files = sorted((REAL_DATA / "yeast-crops").glob("*/*_gfp.tif"))
    rows = pd.DataFrame(
        {"protein": f.parent.name, "signal": f, "cell": str(f).replace("_gfp.tif", "_rfp.tif")}
        for f in files
    )
    is_first = np.array([f.name.split("_")[1] in "12" for f in files])
    projects = {}
    for name, chosen in (("home", rows[is_first]), ("its other fields", rows[~is_first])):
        chosen.to_csv(work / f"{name}.csv", index=False)
        projects[name] = Project.run(work / f"{name}.csv", work / name, workers=1)
    home = projects.pop("home")
    cells = home.cells().query("reason == ''").sample(60, random_state=0)
    classes = np.where(cells["protein"].str.startswith("AAC"), "mitochondrial", "other")
    home.teaching.teach(cells[["field", "cell"]].assign(**{"class": classes}))
    home.teaching.save(work / "classifier.npz")
    print("\nA classifier from half of yeast-crops, used on")
    projects["ucsf-gfp-fields"] = Project.run(
        REAL_DATA / "ucsf-gfp-fields", work / "ucsf", workers=1
    )
    for name, project in projects.items():
        project.teaching.use(work / "classifier.npz")
        try:
            classed = project.teaching.cells().query("`class` != ''")
        except PlastError:
            print(f"  {name}: refused")
            continue
        shares = classed["class"].eq("mitochondrial").groupby(classed["protein"]).mean().round(2)
        print(f"  {name}: {len(shares)} of {len(project.profiles())} classed", shares.to_dict())


def make_large_project(work: Path) -> Path:
    """Eight simulated fields with their masks, under so many names that 100,000 cells are kept."""
    if not (work / "large").exists():
        design = FieldDesign(shape=(768, 768), cells=200)
        (images := work / "large-images").mkdir()
        for number in range(8):
            field = simulate_field(("nucleus", "mitochondrion")[number % 2], number, design)
            for word, plane in (("GFP", field.images.signal), ("mask", field.bodies)):
                tifffile.imwrite(path := images / f"P{number}_{word}.tif", plane.astype(np.uint16))
                for copy in range(number + 8, 640, 8):
                    (images / f"P{copy}_{word}.tif").hardlink_to(path)
        Project.run(images, work / "large", workers=1)
    return work / "large"


def time_gallery(work: Path) -> None:
    """From a key to a full gallery, with what was learnt from that key and with every picture."""
    import napari

    from benchmarks.window import spin
    from napari_plast.gui.launch import open_docks

    shutil.rmtree(make_large_project(work) / "corrections", ignore_errors=True)
    for name in ("nucleus", "mitochondrion"):
        Project(work / "large").teaching.add_class(name)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    dock = open_docks(viewer)["Search"]
    bench, panel, gallery = dock.bench, dock.classes.sort, dock.classes.sort.gallery
    bench.open(work / "large")
    spin(lambda: bench.on_view.id and not bench.is_busy)

    def follow(action: Callable[[], object]) -> tuple[float, float]:
        start, used = time.perf_counter(), time.process_time()
        action()
        spin(lambda: len(gallery.closeups) == PAGE)
        seconds = time.perf_counter() - start, time.process_time() - used
        spin(lambda: not bench.is_busy)
        return seconds

    first = follow(lambda: dock.bring_forward(panel))
    times = [
        follow(lambda: gallery.numbered.emit(int(gallery.chosen[0][0][1:]) % 2 + 1))
        for _ in range(150)
    ]
    print(f"\n{bench.fields['cells'].sum():,} cells; sorted: {panel.counts}")
    print(f"The first gallery: {first[0]:.1f} s, of processor time {first[1]:.1f} s")
    table = pd.DataFrame(times, columns=["seconds", "of processor time"])
    print(table.quantile([0.5, 0.95, 1]).round(3).to_string())
    viewer.close()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    arguments.work.mkdir(exist_ok=True)
    for part in arguments.parts:
        PARTS[part](arguments.work)


PARTS = {
    "few": score_few_examples,
    "curve": score_suggestions,
    "elsewhere": score_other_projects,
    "speed": time_gallery,
}

if __name__ == "__main__":
    main()
