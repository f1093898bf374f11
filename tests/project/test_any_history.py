"""Whatever is done to a project, nothing is lost, and its results are those of a fresh one."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from PIL import Image

from napari_plast import PlastError, Project
from napari_plast.project.corrections.correcting import UnseenCorrectionError
from napari_plast.project.pipeline.request import WouldDropResultsError

STRAINS, WINDOWS = st.sampled_from([1, 1, 2, 3]), st.integers(0, 1)
CHANGES = [
    {},
    {"segmentation": {"diameter": 22}},
    {"segmentation": {"diameter": 24}},
    {"quality": {"drop_edge": False}},
    {"profiles": {"method": "mean"}},
    {"features": {"profile_shape": True}},
]


class Experiment(RuleBasedStateMachine):
    def __init__(self, screen, work):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=work))
        self.images, self.path = self.folder / "images", self.folder / "project"
        for folder in (self.images, self.folder / "away"):
            folder.mkdir()
        self.names = {number: f"YP{number}" for number in range(1, 5)}
        for name in self.names.values():
            for path in screen.glob(f"images/{name}_*"):
                shutil.copy(path, self.images)
        Project.run(self.images, self.path, {"segmentation": {"diameter": 24}})
        self.windows = [Project(self.path), Project(self.path)]
        self.views = [None, None]
        self.bodies, self.saves, self.theirs = {}, {}, []

    def list_files(self, strain):
        return list(self.folder.glob(f"*/{self.names[strain]}_[DG]*"))

    @rule(changes=st.sampled_from(CHANGES))
    def run(self, changes):
        try:
            Project.run(self.images, self.path, changes)
        except WouldDropResultsError:
            assert len(list(self.folder.glob("away/*"))) >= 6

    @rule(window=WINDOWS, strain=STRAINS)
    def look(self, window, strain):
        is_run = self.names[strain] in set(self.windows[window].fields()["field"])
        try:
            self.views[window] = strain, self.windows[window].view_field(self.names[strain])
        except PlastError:
            # Its files were renamed, saved anew or taken away since the last run.
            assert not is_run or not all(map(Path.exists, self.windows[window].list_inputs()))
            return
        if strain in self.bodies:
            assert np.array_equal(self.views[window][1].outlines.bodies, self.bodies[strain])

    @rule(window=WINDOWS, strain=STRAINS, at=st.integers(0, 100))
    def correct(self, window, strain, at):
        if self.views[window] is None:
            self.look(window, strain)
        if self.views[window] is None:
            return
        strain, view = self.views[window]
        bodies = view.outlines.bodies.copy()
        bodies[at : at + 4, 50:54] = bodies.max() + 1
        is_stale = strain in self.bodies and (self.bodies[strain] != view.outlines.bodies).any()
        edit = replace(view.outlines, bodies=bodies)
        if is_stale:
            with pytest.raises(UnseenCorrectionError):
                self.windows[window].save_outlines(view, edit)
            self.views[window] = None
            return
        self.views[window] = strain, self.windows[window].save_outlines(view, edit)
        self.bodies[strain] = bodies
        self.saves |= {path: path.read_bytes() for path in self.path.glob("corrections/*/*.tif")}

    @rule(strain=STRAINS)
    def rename(self, strain):
        for path in self.list_files(strain):
            path.rename(path.with_name(path.name.replace("_", "x_", 1)))
        self.names[strain] += "x"

    @rule(strain=STRAINS)
    def take_away_or_bring_back(self, strain):
        for path in self.list_files(strain):
            shutil.move(path, self.folder / ("away" if path.parent == self.images else "images"))

    @rule(strain=STRAINS)
    def save_anew(self, strain):
        for path in self.list_files(strain):
            with Image.open(path) as image:
                pixels = np.array(image)
            path.unlink()
            tifffile.imwrite(path.with_suffix(".tif"), pixels)

    @rule(window=WINDOWS, part=st.sampled_from(["fields", "profiles"]), edits=st.booleans())
    def export(self, window, part, edits):
        self.windows[window].export(part, path := self.folder / "out.csv")
        if edits:
            self.theirs.append(f"{path.read_text()}my note {len(self.theirs)}")
            path.write_text(self.theirs[-1])

    @invariant()
    def nothing_is_lost(self):
        assert all(path.read_bytes() == content for path, content in self.saves.items())
        assert set(self.theirs) <= {path.read_text() for path in self.folder.glob("out*.csv")}
        assert all(len(self.list_files(strain)) == 3 for strain in self.names)
        assert len(self.windows[0].profiles())

    def teardown(self):
        for path in self.folder.glob("away/*"):
            shutil.move(path, self.images)
        used = Project.run(self.images, self.path)
        for strain, bodies in self.bodies.items():
            assert np.array_equal(used.view_field(self.names[strain]).outlines.bodies, bodies)
        Project.create(self.images, self.folder / "fresh", used.settings)
        if self.bodies:
            shutil.copytree(self.path / "corrections", self.folder / "fresh/corrections")
        fresh = Project.run(self.images, self.folder / "fresh")
        for table in (Project.profiles, Project.cells, Project.fields):
            assert table(used).equals(table(fresh))


def test_any_history_loses_nothing_and_leaves_no_trace(tiny_screen, tmp_path):
    run_state_machine_as_test(
        lambda: Experiment(tiny_screen, tmp_path),
        settings=settings(max_examples=12, stateful_step_count=25, report_multiple_bugs=False),
    )
