"""Train every network of the package from nothing: ``python -m training``."""

import argparse
import math
import tempfile
from pathlib import Path

from napari_plast.imaging.segmentation.network import Network
from training import WEIGHTS
from training.descent import use_one_core
from training.patterns import courses
from training.patterns.cultures import load_cultures
from training.quantise import package_network
from training.train import COURSES, export, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of each course, for a quick trial")
    arguments = parser.parse_args()
    use_one_core()

    def shorten(count: int) -> int:
        return math.ceil(count * arguments.share)

    # The network for cells comes first, and all that outline something else go on from it.
    for number, (network, course) in enumerate(COURSES.items()):
        start = None if network is Network.CELLS else WEIGHTS / Network.CELLS.weights.name
        *_, trained = train(
            course._replace(steps=shorten(course.steps)), arguments.seed + number, start
        )
        export(trained, WEIGHTS / network.weights.name)
        package_network(network)
    with tempfile.TemporaryDirectory() as scratch:
        cache, seed = Path(scratch), arguments.seed
        cultures = load_cultures(range(shorten(courses.CULTURES)), seed, cache)
        courses.train_finder(cultures, shorten(courses.FINDER_STEPS), seed, cache)
        courses.train_classifier(cultures, shorten(courses.CLASSIFIER_STEPS), seed, cache)


if __name__ == "__main__":
    main()
