"""Building settings from presets, files and options."""

import json
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from napari_plast.errors import PlastError, SettingError
from napari_plast.model import Role, name_marker
from napari_plast.settings import Settings
from napari_plast.settings.features import PAPER_FEATURES
from napari_plast.settings.imaging import PAPER_IMAGING
from napari_plast.settings.profiles import PAPER_PROFILES

PRESETS: dict[str, dict[str, dict[str, object]]] = {
    "default": {},
    "paper": PAPER_IMAGING | PAPER_FEATURES | PAPER_PROFILES,
}


def combine_settings(
    base: Settings, changes: Mapping[str, Any], origin: str = "the options"
) -> Settings:
    """Change some settings, given by section: ``{"profiles": {"method": "mean"}}``."""
    values = base.model_dump()
    for section, given in changes.items():
        values[section] = {**values.get(section, {}), **given} if isinstance(given, dict) else given
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        setting = tuple(str(part) for part in first["loc"][:2])
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        message = f"{'.'.join(setting)} in {origin} is not valid: {cause}."
        raise SettingError(message, setting, cause) from None


def apply_preset(base: Settings, preset: str) -> Settings:
    """Reset the method to a preset, keeping what describes the screen itself."""
    if preset not in PRESETS:
        raise PlastError(f"There is no preset {preset}; choose {' or '.join(PRESETS)}.")
    screen: dict[str, Any] = {"profiles": {"control": base.profiles.control}}
    screen["alignment"] = {"shifts": base.alignment.shifts}
    fresh = combine_settings(
        Settings(input=base.input, read=base.read, markers=base.markers), screen
    )
    return combine_settings(fresh, PRESETS[preset])


def apply_settings_file(base: Settings, path: Path) -> Settings:
    """Change the settings that a TOML or JSON file names. Paths in it count from the file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        changes = dict(json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text))
    except (OSError, ValueError, TypeError) as error:
        raise PlastError(f"Cannot read the settings in {path}: {error}.") from error
    settings = combine_settings(base, changes, str(path))
    paths = {
        name: path.parent / value
        for name, value in settings.input
        if isinstance(value, Path) and name in changes.get("input", ())
    }
    return combine_settings(settings, {"input": paths})


def forget_settings(base: Settings, names: Iterable[str]) -> Settings:
    """Put settings, named as ``section.name``, back to their defaults."""
    defaults = Settings().model_dump()
    for full_name in names:
        section, _, name = full_name.partition(".")
        if name not in defaults.get(section, ()):
            raise PlastError(f"There is no option or setting {full_name} to forget.")
        base = combine_settings(base, {section: {name: defaults[section][name]}})
    return base


def rename_markers(settings: Settings, names: Mapping[str, str]) -> Settings:
    """Move what is set for markers to their new ``names``, given by the old, as ``marker_Pex3``."""

    def move(known: Mapping[str, Any], spell: Callable[[str], str]) -> dict[str, Any]:
        new = {spell(old).casefold(): spell(name) for old, name in names.items()}
        moved = {new[key.casefold()]: one for key, one in known.items() if key.casefold() in new}
        return moved | {key: one for key, one in known.items() if key.casefold() not in new}

    markers = {setting: move(known, name_marker) for setting, known in settings.markers}
    # A shift for plain ``marker`` holds for every marker, whatever its name.
    shifts = settings.alignment.shifts
    shifts = move(shifts, str.lower) | {key: shifts[key] for key in shifts if key == Role.MARKER}
    return combine_settings(settings, {"markers": markers, "alignment": {"shifts": shifts}})


def describe_changes(settings: Settings) -> list[str]:
    """List the settings that are not at their defaults, as in ``Channels: nucleus RFP``."""
    defaults = Settings().model_dump(mode="json")
    return [
        f"{type(getattr(settings, section)).model_fields[name].title or name}: {_word(value)}"
        for section, values in settings.model_dump(mode="json").items()
        for name, value in values.items()
        # ``renamed`` has an entry for each renamed field, which is too much for one line.
        if value != defaults[section][name] and name != "renamed"
    ]


def _word(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_word(one)}" for key, one in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"({', '.join(map(_word, value))})" if isinstance(value, list) else str(value)
