"""Tracks and mothers against the truth: ``python -m benchmarks.movies``.

The real movies are read from ``../shared/data``. laptrack is scored too if it is installed.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_plast import Measure, Project, Sample
from napari_plast.analysis.comparison import compare_samples
from napari_plast.analysis.frames import choose_span
from napari_plast.analysis.traces import SUMMARIES, describe_summary, summarise_traces
from napari_plast.simulation.movie import MovieDesign, simulate_movie
from napari_plast.tracking.linking import link_bodies, number_tracks

DATA = Path(__file__).parents[2] / "shared" / "data"


def list_links(bodies: pd.DataFrame) -> set[tuple[int, int]]:
    """Give the labels of each two rows that follow each other in a track."""
    ordered = bodies.sort_values("frame", kind="stable")
    before = ordered.index.to_series().groupby(ordered["track"]).shift().dropna()
    return set(zip(before.astype(int), before.index, strict=True))


def match_bodies(truth: pd.DataFrame, found: pd.DataFrame, reach: float) -> dict[int, int]:
    """Give the label of the found row for each true one that has one within ``reach`` pixels."""
    pairs = {}
    for frame, true in truth.groupby("frame"):
        own = found[found["frame"] == frame]
        apart = np.minimum(cdist(true[["x", "y"]], own[["x", "y"]]), reach)
        for row, column in zip(*linear_sum_assignment(apart), strict=True):
            if apart[row, column] < reach:
                pairs[true.index[row]] = own.index[column]
    return pairs


def score_tracks(truth: pd.DataFrame, found: pd.DataFrame, reach: float) -> tuple[float, int]:
    """Give the F1 of the links, and how many true tracks lie in one found track in every frame."""
    pairs, true, own = match_bodies(truth, found, reach), list_links(truth), list_links(found)
    right = sum((pairs.get(first), pairs.get(second)) in own for first, second in true)
    tracks = pd.Series(truth.index.map(pairs).map(found["track"]), truth.index)
    whole = tracks.groupby(truth["track"]).agg(lambda one: one.notna().all() and one.nunique() == 1)
    return 2 * right / (len(true) + len(own)), int(whole.sum())


def score_mothers(truth: pd.DataFrame, found: pd.DataFrame, reach: float) -> tuple[int, int]:
    """Count the true buds whose track has the right mother, and all that were seen thrice."""
    pairs = match_bodies(truth, found, reach)
    tracks = pd.Series(truth.index.map(pairs).map(found["track"]), truth.index)
    mothers = found.groupby("track")["mother"].first()
    right = total = 0
    for _, bud in truth[truth["mother"] > 0].groupby("track"):
        if len(bud) >= 3:
            young = bud.head(12)
            is_hers = (truth["track"] == young["mother"].iloc[0]) & truth["frame"].isin(
                young["frame"]
            )
            own, hers = tracks[young.index].mode(), tracks[is_hers].mode()
            right += bool(len(own) and len(hers) and mothers.fillna(0)[own[0]] == hers[0])
            total += 1
    return right, total


def score_centres(link: Callable[[pd.DataFrame], np.ndarray], every: int) -> tuple[float, float]:
    """Give a linker's F1 on movie-centres: the mean of the ten sets, and over all their links."""
    counts = []
    for path in sorted((DATA / "movie-centres").glob("*.csv")):
        truth = pd.read_csv(path).sort_values("frame", ignore_index=True)
        frames = truth["frame"] - truth["frame"].min()
        truth = truth.assign(frame=frames // every)[frames % every == 0].reset_index(drop=True)
        true, own = list_links(truth), list_links(truth.assign(track=link(truth)))
        counts.append((2 * len(true & own), len(true) + len(own)))
    right, total = np.transpose(counts)
    return float(np.mean(right / total)), float(right.sum() / total.sum())


def link_centres(bodies: pd.DataFrame) -> np.ndarray:
    """Link as a run does, at the usual diameter, but with no sizes to go by."""
    frames, centres = bodies["frame"].to_numpy(), bodies[["y", "x"]].to_numpy()
    return number_tracks(link_bodies(frames, centres, np.ones(len(bodies)), 30).previous)


def link_with_laptrack(bodies: pd.DataFrame) -> np.ndarray:
    """Link with steps of up to a cell diameter."""
    from laptrack import LapTrack

    linker = LapTrack(cutoff=30**2, gap_closing_cutoff=30**2)
    table = bodies.assign(row=bodies.index)
    found = linker.predict_dataframe(table, ["x", "y"], only_coordinate_cols=False)[0]
    return found.sort_values("row")["track_id"].to_numpy()


def read_lineage() -> pd.DataFrame:
    """Give the bodies of movie-lineage's masks."""
    mothers = pd.read_csv(DATA / "movie-lineage/lineage.csv").set_index("track")["mother"]
    rows = [
        (frame, track, mothers[track], *np.argwhere(labels == track).mean(axis=0))
        for frame, labels in enumerate(tifffile.imread(DATA / "movie-lineage/truth.tif"))
        for track in np.unique(labels[labels > 0])
    ]
    return pd.DataFrame(rows, columns=["frame", "track", "mother", "y", "x"])


def run_movie(folder: Path, **channels: Path) -> Project:
    """Run one movie, whose channels are given by their roles."""
    folder.mkdir(exist_ok=True)
    pd.DataFrame([{"protein": "P", **channels}]).to_csv(folder / "manifest.csv", index=False)
    return Project.run(folder / "manifest.csv", folder / "project", workers=1)


def run_colony(folder: Path, seed: int) -> tuple[int, int]:
    """Score the mothers in a simulated colony of 25 cells that grows to about 70, from its DIC."""
    design = MovieDesign(shape=(384, 384), frames=50, cells=25, clustered=1)
    frames = list(simulate_movie(design, seed))
    folder.mkdir()
    for role in ("signal", "cell"):
        planes = np.array([one.images.planes[role] for one in frames], np.uint16)
        tifffile.imwrite(folder / f"{role}.tif", planes, imagej=True, metadata={"axes": "TYX"})
    tracks = run_movie(
        folder, signal=folder / "signal.tif", cell=folder / "cell.tif"
    ).movies.tracks()
    return score_mothers(pd.concat([one.truth for one in frames], ignore_index=True), tracks, 10)


def time_frames(folder: Path) -> tuple[float, float]:
    """Give the processor time for 100 frames over that for the same images as still fields.

    The first ratio is of whole runs, and the second leaves out finding the diameter and shifts.
    """
    for kind in ("movie", "stills"):
        (folder / kind).mkdir(parents=True)
    for name, word in {"protein": "GFP", "brightfield": "DIC", "nucleus": "DAPI"}.items():
        planes = tifffile.imread(DATA / f"movie-translocation/{name}.tif")
        for at, plane in enumerate([*planes, *planes[::-1]] * 5, 1):
            tifffile.imwrite(folder / f"movie/P_t{at:03}_{word}.tif", plane)
            tifffile.imwrite(folder / f"stills/P_{at}_{word}.tif", plane)

    def time_run(kind: str) -> tuple[float, float]:
        shutil.rmtree(folder / "project", ignore_errors=True)
        marks = [time.process_time()]

        def mark(stage: str, done: int, total: int) -> None:
            marks.extend([time.process_time()] if total else [])

        Project.run(folder / kind, folder / "project", workers=1, progress=mark)
        return time.process_time() - marks[0], time.process_time() - marks[1]

    movie, stills = np.min([[time_run("movie"), time_run("stills")] for _ in range(3)], axis=0)
    return tuple(movie / stills)


def count_false_calls(summary: str, trials: int) -> float:
    """Give the share of P < 0.05 between two like samples of three cultures that differ.

    The traces are drawn as numbers: cultures, cells and frames each vary, and frames follow on.
    """
    rng, ratio, calls = np.random.default_rng(0), Measure("ratio", "ratio", "amount"), 0
    samples, steps = [Sample("P", "control"), Sample("P", "other")], np.arange(12)
    for _ in range(trials):
        parts = []
        for culture in range(6):
            cells, (level, strength, pace) = rng.integers(15, 50), rng.lognormal(0, [0.1, 0.3, 0.2])
            age = np.maximum(steps - 2, 0) / (3 * pace * rng.lognormal(0, 0.2, (cells, 1)))
            responds = rng.random((cells, 1)) < rng.beta(6, 4)
            noise = rng.normal(0, 0.15, (cells, 1)) + rng.normal(0, 0.03, (cells, 12)).cumsum(
                axis=1
            )
            values = level * (1 + responds * strength * age * np.exp(1 - age)) * np.exp(noise)
            track, frame = np.indices(values.shape).reshape(2, -1)
            about = {"position": str(culture), "replicate": str(culture), "time": 60.0 * frame}
            rows = {"track": track, "frame": frame, "value": values.ravel()}
            parts.append(pd.DataFrame(samples[culture % 2]._asdict() | about | rows))
        table = pd.concat(parts, ignore_index=True)
        frames = table[["protein", "condition", "position", "frame", "time"]].drop_duplicates()
        summed = summarise_traces(table, choose_span(frames.assign(fault=""))[0], ratio, summary)
        measure = describe_summary(ratio, summary, "time")
        calls += (compare_samples(summed, measure, samples).table["p"] < 0.05).any()
    return calls / trials


def main() -> None:
    """Print every figure."""
    linkers = {"ours": link_centres} | (
        {"laptrack": link_with_laptrack} if find_spec("laptrack") else {}
    )
    for name, link in linkers.items():
        for every in (1, 3):
            mean, pooled = score_centres(link, every)
            print(f"movie-centres, 1 frame in {every}, {name}: F1 {mean:.4f}, pooled {pooled:.4f}")
    with tempfile.TemporaryDirectory() as temporary:
        work, source = Path(temporary), DATA / "movie-brightfield"
        # It has no fluorescence, so a copy stands in for the signal.
        copy = shutil.copyfile(source / "brightfield.tif", work / "copy.tif")
        tracks = run_movie(work / "a", signal=copy, cell=source / "brightfield.tif").movies.tracks()
        f1, whole = score_tracks(pd.read_csv(source / "truth.csv"), tracks, 10)
        print(f"movie-brightfield: link F1 {f1:.4f}, {whole} of 18 tracks whole")

        source = DATA / "movie-lineage"
        project = run_movie(work / "b", signal=source / "nucleus.tif", cell=source / "phase.tif")
        print(
            "movie-lineage: {} of {} mothers".format(
                *score_mothers(read_lineage(), project.movies.tracks(), 20)
            )
        )

        names = {"signal": "protein", "cell": "brightfield", "nucleus": "nucleus"}
        channels = {role: DATA / f"movie-translocation/{name}.tif" for role, name in names.items()}
        table = run_movie(work / "c", **channels).movies.traces("nuclear_ratio").table
        print(f"movie-translocation: {table.value.round(2).tolist()}, {table.cells.min()}+ cells")

        # The weights of the signs of a mother were settled on the seeds below 20.
        scores = [run_colony(work / f"colony{seed}", seed) for seed in range(20, 30)]
        print("simulated colonies: {} of {} mothers".format(*np.sum(scores, axis=0)), scores)
        print(
            "a frame costs {:.2f} fields; {:.2f} without calibration".format(
                *time_frames(work / "d")
            )
        )
    for summary in SUMMARIES:
        print(f"no true difference, {summary}: P < 0.05 in {count_false_calls(summary, 400):.1%}")


if __name__ == "__main__":
    main()
