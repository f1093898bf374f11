"""A change to any one thing that a result depends on changes its key, and no earlier key."""

import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Channel, Field, FieldImages, Role, Source, Spacing
from napari_plast.project.pipeline import calibrate
from napari_plast.project.pipeline.cache_keys import FileStamps, ResultKeys, find_first_stale
from napari_plast.project.recipe import Calibration, FolderRecipe, Recipe
from napari_plast.project.store import stamps
from napari_plast.settings import ReadSettings, Settings

KEYS = ("signal", "cell", "nucleus", "marker")
FIELD = Field("a", "ABC1", tuple(Channel(Role(key), Source(Path(key))) for key in KEYS))
FIRST_STALE = {
    "read": "BACKGROUND",
    "background": "BACKGROUND",
    "alignment": "ALIGNMENT",
    "segmentation": "SEGMENTATION",
    "quality": "QUALITY",
    "features": "FEATURES",
    "spots": "FEATURES",
    "markers": "FEATURES",
    "profiles": "PROFILES",
    "features.profile_shape": "PROFILES",
    "features.profile_brightness": "PROFILES",
    **dict.fromkeys(("input", "map", "read.interval", "markers.shows")),
}


def change(setting):
    """Give settings in which only this one is not the default. The value need not make sense."""
    section, name = setting.split(".")
    usual = getattr(getattr(Settings(), section), name)
    others = {"alignment.shifts": {"cell": (1, 2)}, "markers.shows": {"a": "nucleus"}}
    others |= {"read.time": 2, "read.interval": 2.0, "read.axes": "ZYX", "read.z": "max"}
    others |= {"segmentation.diameter": 20.0, "features.set": "chen"}
    if setting in others:
        other = others[setting]
    elif isinstance(usual, dict):
        other = {"marker": 0.5}
    elif isinstance(usual, bool):
        other = not usual
    else:
        other = usual + type(usual)(1) if usual is not None else 1
    return Settings().with_changes(section, **{name: other})


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_each_setting_makes_its_own_step_stale():
    found, expected = {}, {}
    for section, own in Settings():
        for setting in (f"{section}.{name}" for name, _ in own):
            step = find_first_stale(change(setting), Settings())
            found[setting] = step and step.name
            expected[setting] = FIRST_STALE.get(setting, FIRST_STALE[section])
    assert found == expected


def stamp_all(changed=""):
    return tuple((key, "new" if key == changed else "old") for key in KEYS)


def make_keys(setting="", field=FIELD, file="", correction="", without=(), **found):
    settings, field = change(setting) if setting else Settings(), field.without(without)
    folder = FolderRecipe(settings=settings, calibration=Calibration(**found))
    recipe = Recipe.choose({0: folder}, [field])
    keys = ResultKeys(recipe, 0)
    outlines = keys.for_outlines(field, stamp_all(file))
    return {
        "outlines": outlines,
        "cells": keys.for_cells(outlines, correction),
        "signal": [one.key for one in recipe.features.sets if not one.markers],
        "marker": keys.for_features(field, stamp_all(file)),
    }


def shift(key):
    return {"shifts": {"": Shifts().with_shifts({key: (1, -2)})}}


@pytest.mark.parametrize(
    ("changed", "stale"),
    [
        *(({"file": key}, "outlines cells") for key in KEYS[:3]),
        ({"file": "marker"}, "marker"),
        (shift("cell"), "outlines cells"),
        (shift("nucleus"), "outlines cells"),
        (shift("marker"), "marker"),
        ({"other_shifts": {"a": Shifts((1, 2))}}, "outlines cells"),
        ({"other_shifts": {"b": Shifts((1, 2))}}, ""),
        ({"shifts": {"another plate": Shifts((1, 2))}}, ""),
        ({"organism": "animal"}, "outlines cells signal"),
        ({"diameter": 31}, "outlines cells"),
        ({"pixel_size": 0.1}, "outlines cells"),
        ({"is_diameter_open": True}, "outlines cells"),
        ({"has_cells": False}, "outlines cells signal marker"),
        ({"without": ("cell", "nucleus")}, "outlines cells signal"),
        ({"field": replace(FIELD, spacing=Spacing(0.1, 0.1))}, "outlines cells"),
        ({"field": replace(FIELD, protein="XYZ2", condition="drug", replicate="2")}, ""),
        ({"correction": "edited"}, "cells"),
        ({"setting": "read.z"}, "outlines cells"),
        ({"setting": "segmentation.nucleus_contrast"}, "outlines cells"),
        ({"setting": "quality.drop_edge"}, "cells"),
        ({"setting": "features.set"}, "signal"),
        ({"setting": "features.denoise"}, "signal"),
        ({"setting": "features.profile_shape"}, ""),
        *(({"setting": f"spots.{n}"}, "signal marker") for n in ("size", "threshold", "in_depth")),
        ({"setting": "markers.into_marker"}, "marker"),
        ({"setting": "markers.into_signal"}, "marker"),
        ({"setting": "markers.shows"}, ""),
    ],
)
def test_what_each_change_measures_again(changed, stale):
    before, after = make_keys(), make_keys(**changed)
    assert [part for part in before if before[part] != after[part]] == stale.split()


@pytest.mark.parametrize("changed", [{"file": "marker"}, shift("marker")])
def test_outlines_from_the_signal_follow_its_markers(changed):
    alone = {"without": ("cell", "nucleus")}
    assert make_keys(**alone)["outlines"] != make_keys(**alone, **changed)["outlines"]


def rewrite(path, content, later=0):
    time = path.stat().st_mtime_ns + later * 10**9
    path.write_bytes(content)
    os.utime(path, ns=(time, time))


def test_a_stamp_follows_each_file_and_part_of_a_channel(tmp_path):
    paths = [tmp_path / name for name in ("first", "second", "linked")]
    for path in paths:
        path.write_bytes(bytes(100_000))
    source = Source(paths[0], more_planes=(paths[1],), linked=("linked",))

    def stamp(**changes):
        channel = Channel(Role.SIGNAL, replace(source, **changes))
        return FileStamps(tmp_path).stamp(Field("a", "ABC1", (channel,)))

    seen = [stamp(), stamp(channel=1), stamp(position=1), stamp(frame=1), stamp(planes=(1, 3))]
    assert stamp() == seen[0]
    for path in paths:
        # Only the time, only the size, and only bytes near the end.
        for content, later in ((bytes(100_000), 5), (bytes(100_008), 0)):
            rewrite(path, content, later)
            seen.append(stamp())
        rewrite(path, bytes(88_000) + b"\1" * 12_008)
        seen.append(stamp())
    assert len(set(seen)) == len(seen)
    paths[2].unlink()
    assert stamp() == ()


def test_a_folders_stamp_follows_the_files_deep_inside_it(tmp_path):
    (chunk := tmp_path / "image.zarr/0/c").parent.mkdir(parents=True)
    chunk.write_bytes(b"old")
    (other := tmp_path / "image.zarr/zarr.json").write_bytes(b"{}")
    rewrite(chunk, b"old", later=5)
    assert stamps.stamp_file(other.parent) == (5, chunk.stat().st_mtime_ns)
    before = stamps.fingerprint_file(other.parent)
    rewrite(chunk, b"new")
    assert stamps.fingerprint_file(other.parent) != before


def test_pixels_are_known_by_their_values_and_shape():
    plane = np.arange(24, dtype=np.float32).reshape(4, 6)
    forms = plane, np.asfortranarray(plane), plane.reshape(6, 4), plane[::-1], plane + 1
    first, *others = (stamps.digest_pixels(FieldImages.of(one), ReadSettings()) for one in forms)
    assert [stamps.has_same_pixels(first, one) for one in others] == [True, False, False, False]


def list_calibrated(monkeypatch, setting="", file="", first=None, **changes):
    """Calibrate, change one thing, and tell whether cells and markers are then looked at again."""

    def find_shifts(self, sample, settings, known, fallback):
        looked.append("marker" if "marker" in sample[0].sources else "cells")
        return {"a": Shifts()}, ()

    looked = []
    monkeypatch.setattr(calibrate._Aligner, "find_shifts", find_shifts)
    workers = SimpleNamespace(expect=lambda *_: None, call=lambda *_: (Calibration(), 1))
    lender = FolderRecipe(settings=Settings())
    known = calibrate.calibrate_folder(
        [FIELD], Settings(), {"a": stamp_all()}, workers, None, lender
    ).calibration
    looked.clear()
    lender = FolderRecipe(settings=Settings(), calibration=Calibration(**first or {}))
    settings, fields = change(setting) if setting else Settings(), [replace(FIELD, **changes)]
    calibrate.calibrate_folder(fields, settings, {"a": stamp_all(file)}, workers, known, lender)
    return looked


@pytest.mark.parametrize(
    ("changed", "again"),
    [
        ({}, ""),
        ({"protein": "XYZ2"}, ""),
        ({"setting": "quality.drop_edge"}, ""),
        ({"file": "marker"}, "marker"),
        *(({"file": key}, "cells marker") for key in KEYS[:3]),
        ({"setting": "alignment.max_shift"}, "cells marker"),
        ({"setting": "segmentation.nucleus_contrast"}, "cells marker"),
        ({"plate": "2"}, "cells marker"),
        ({"spacing": Spacing(0.1, 0.1)}, "cells marker"),
        ({"first": {"diameter": 40}}, "cells marker"),
        ({"first": {"pixel_size": 0.2}}, "cells marker"),
        ({"first": {"organism": "animal"}}, "cells marker"),
        ({"first": shift("nucleus")}, "cells marker"),
        ({"first": shift("marker")}, ""),
    ],
)
def test_what_each_change_calibrates_again(monkeypatch, changed, again):
    assert list_calibrated(monkeypatch, **changed) == again.split()
