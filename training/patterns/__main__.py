"""Train the finder and the classifier on simulated cells, and write the package's 8-bit files."""

import argparse
import tempfile
from pathlib import Path

from training.descent import use_one_core
from training.patterns import courses
from training.patterns.cultures import load_cultures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cultures", type=int, default=courses.CULTURES)
    parser.add_argument(
        "--finder-steps", type=int, default=courses.FINDER_STEPS, help="0 leaves it out"
    )
    parser.add_argument(
        "--classifier-steps", type=int, default=courses.CLASSIFIER_STEPS, help="likewise"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--cache",
        type=Path,
        help="keeps the simulated cells, and the weights, from which a later run goes on",
    )
    arguments = parser.parse_args()
    use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        cache, seed = arguments.cache or Path(scratch), arguments.seed
        cultures = load_cultures(range(arguments.cultures), seed, cache)
        if arguments.finder_steps:
            courses.train_finder(cultures, arguments.finder_steps, seed, cache)
        if arguments.classifier_steps:
            courses.train_classifier(cultures, arguments.classifier_steps, seed, cache)


if __name__ == "__main__":
    main()
