"""DINOv2 on real images: ``python -m benchmarks.dinov2 WORK_FOLDER``, after ``plast fetch-dinov2``.

If transformers and torch are installed, our arithmetic is also held against theirs.
"""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from benchmarks import REAL_DATA
from benchmarks.teaching import DRAWS, draw_examples, score
from napari_plast import Project
from napari_plast.features.dinov2.weights import MODEL, open_transformer, require_weights


def read_green(name: str) -> np.ndarray:
    """The other colours give the class away."""
    return np.asarray(Image.open(REAL_DATA / "human-patterns" / name))[..., 1]


def compare_with_reference() -> None:
    import torch
    from transformers import Dinov2Model

    theirs, ours = Dinov2Model.from_pretrained(MODEL), open_transformer(require_weights())
    mean, sd = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
    for size in ((112, 112), (448, 336), (518, 518)):
        grey = cv2.resize(read_green("0-1-a.jpg"), size).astype(np.float32) / 255
        with torch.no_grad():
            wanted = theirs(torch.from_numpy((grey - mean) / sd)[None]).last_hidden_state[0].numpy()
        error = np.abs(ours.read(grey) - wanted).max()
        print(f"{size}: largest difference {error:.1e}, in outputs of SD {wanted.std():.1f}")


def score_fields(work: Path) -> None:
    labels = pd.read_csv(REAL_DATA / "human-patterns/labels.csv")
    (images := work / "human").mkdir(exist_ok=True)
    for number, name in enumerate(labels["file"]):
        if not (path := images / f"F{number:02}_GFP.tif").exists():
            tifffile.imwrite(path, read_green(name))
    for features in ("auto", "dinov2"):
        project = Project.run(images, work / features, {"features": {"set": features}}, workers=1)
        profiles = project.queries().fit.profiles
        classes = labels["class_id"][[int(name[1:]) for name in profiles.proteins]].to_numpy()
        nearest = (profiles.vectors @ profiles.vectors.T - 3 * np.eye(len(classes))).argmax(axis=1)
        right = (classes[nearest] == classes).sum()
        print(
            f"human-patterns, {features}: {right} of {len(labels)} are nearest to their own class"
        )


def score_cells(work: Path) -> None:
    for features in ("auto", "dinov2"):
        start, settings = time.process_time(), {"features": {"set": features}}
        source = REAL_DATA / "foxo1-wells/manifest.csv"
        project = Project.run(source, work / f"foxo1-{features}", settings, workers=1)
        seconds, scores = time.process_time() - start, []
        truth = project.cells().query("reason == ''").set_index(["field", "cell"])["condition"]
        for seed in range(DRAWS):
            examples = draw_examples(truth, 2, seed)
            project.teaching.teach(examples.rename("class").reset_index())
            classes = project.teaching.cells().set_index(["field", "cell"])["class"]
            scores.append(score(truth.drop(examples.index), classes))
        print(
            f"foxo1-wells, {features}: {np.mean(scores):.2f} from two examples a class; "
            f"{1000 * seconds / len(truth):.0f} ms a cell"
        )


if __name__ == "__main__":
    if find_spec("transformers") and find_spec("torch"):
        compare_with_reference()
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    score_fields(folder)
    score_cells(folder)
