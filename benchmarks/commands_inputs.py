"""The inputs that `benchmarks.commands` times. Each is made when first needed, and then kept."""

import gzip
import shutil
from collections.abc import Callable
from functools import cache, partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import combinations
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd

from benchmarks import REAL_DATA
from napari_plast import ScreenDesign, simulate_screen
from napari_plast.simulation.experiment import simulate_experiment

FEW, MANY, LONG = 18, 96, 300
_THREE_CLASSES = {"compartments": ("nucleus", "cytoplasm", "mitochondrion"), "mixed": 0, "seed": 7}
_SCREENS = {
    "three": ScreenDesign(proteins=3, seed=7),
    "few": ScreenDesign(proteins=FEW, **_THREE_CLASSES),
    "moved": ScreenDesign(proteins=FEW, relocalized=2, **_THREE_CLASSES),
    "many": ScreenDesign(proteins=MANY, seed=7),
    "long": ScreenDesign(proteins=LONG, seed=8),
}
_PARTS = {
    "": "images",
    "catalog": "catalog.csv",
    "signal": "images/SIM001_ver00-A-2000ms_GFP.png",
    "cell": "images/SIM001_ver00-A-2000ms_DIC.png",
    "mask": "masks/SIM001_ver00-A-2000ms_mask.png",
}
REAL = {
    "crops": REAL_DATA / "yeast-crops",
    "git1_images": REAL_DATA / "git1-vacuole",
    "large_cell": REAL_DATA / "dic-mito/alpha_WT_control_DIC_02.tif",
    "wt2_table": REAL_DATA / "yeast-profiles/WT2_averaged_features.txt",
    "alp3_table": REAL_DATA / "yeast-profiles/ALP3_averaged_features.txt",
    "hela_table": REAL_DATA / "hela-features/cells.csv",
    "names": REAL_DATA / "annotations/SGD_features.tab.gz",
    "huh": REAL_DATA / "annotations/allOrfData.txt",
    "go_slim": REAL_DATA / "annotations/go_slim_mapping.tab.gz",
    "apms": REAL_DATA / "annotations/Yeast_Combined_APMS.txt",
    "cyc2008": REAL_DATA / "annotations/CYC2008_complex.tab",
}


class NoRealDataError(Exception):
    """A row needs the real data, which are not distributed."""


def find_input(work: Path, name: str) -> Path | str:
    """Give an input by the name that a row has for it, such as ``few`` or ``few_catalog``."""
    if name in REAL:
        if not REAL[name].exists():
            raise NoRealDataError
        return REAL[name]
    if name == "experiment":
        return _keep(work / name, _write_experiment) / "a.csv"
    if name == "mirror":
        return _serve(_keep(work / name, _write_mirror))
    if name in _WRITERS:
        file, write = _WRITERS[name]
        return _keep(work / file, write)
    screen, _, part = name.partition("_")
    return _keep(work / screen, partial(simulate_screen, design=_SCREENS[screen])) / _PARTS[part]


def _keep(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        drafts = path.parent / "unfinished"
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir(parents=True)
        write(drafts / path.name)
        (drafts / path.name).rename(path)
    return path


def _write_pairs(path: Path) -> None:
    names = [f"SIM{number + 1:03}" for number in range(FEW)]
    path.write_text("\n".join(map("\t".join, list(combinations(names, 2))[::5])))


def _write_cell_table(path: Path) -> None:
    """400 proteins of 50 cells and 200 features: 44 MB."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 1, 200)) + rng.normal(size=(400, 50, 200))
    proteins = pd.Index([f"ORF{row // 50:05}" for row in range(20_000)], name="protein")
    table = pd.DataFrame(values.reshape(-1, 200), proteins).add_prefix("feature_")
    table.to_csv(path, float_format="%.8g")


def _write_many_files(ending: str, folder: Path) -> None:
    """10,000 small images, which only a dry run looks at."""
    import cv2

    folder.mkdir()
    picture = cv2.imencode(ending, np.arange(64 * 64, dtype=np.uint16).reshape(64, 64))[1].tobytes()
    for field in range(5000):
        for word in ("GFP", "DIC"):
            (folder / f"ORF{field // 4:05}_{field % 4 + 1}_{word}{ending}").write_bytes(picture)


def _write_experiment(folder: Path) -> None:
    simulate_experiment(folder / "a.csv", lambda done, total: None)


def _write_movie_manifest(path: Path) -> None:
    if not (folder := REAL_DATA / "movie-translocation").exists():
        raise NoRealDataError
    names = {"signal": "protein", "cell": "brightfield", "nucleus": "nucleus"}
    row = {role: folder / f"{name}.tif" for role, name in names.items()}
    pd.DataFrame([{"protein": "P", **row}]).to_csv(path, index=False)


def _write_examples(path: Path) -> None:
    """Ten cells of each of two strains."""
    rows = [
        (f"SIM00{n}_ver00-A-2000ms", cell, f"like {n}") for n in (1, 2) for cell in range(10, 20)
    ]
    pd.DataFrame(rows, columns=["field", "cell", "class"]).to_csv(path, index=False)


def _write_mirror(folder: Path) -> None:
    folder.mkdir()
    for path in (Path(find_input(folder, name)) for name in ("names", "huh", "go_slim")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        (folder / path.name.removesuffix(".gz")).write_bytes(content)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass


@cache
def _serve(folder: Path) -> str:
    server = HTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder))
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


_WRITERS = {
    "pairs": ("pairs.txt", _write_pairs),
    "cell_table": ("cells.csv", _write_cell_table),
    "files": ("files", partial(_write_many_files, ".png")),
    "tiffs": ("tiffs", partial(_write_many_files, ".tif")),
    "movie": ("movie.csv", _write_movie_manifest),
    "examples": ("examples.csv", _write_examples),
}
