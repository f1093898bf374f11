"""Opening projects of earlier formats.

The database is rewritten beside the old one and then takes its place, so a migration that is
killed leaves the project as it was. Corrections of format 1 need their images, and follow when
those are there.
"""

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp

from napari_plast.errors import PlastError
from napari_plast.io.atomic import move_file
from napari_plast.project.store import format_1, format_2
from napari_plast.project.store.database import DATABASE_FILE, Database
from napari_plast.project.store.folder import FORMAT, ProjectFolder

_CONVERTERS = {1: format_1.convert, 2: format_2.convert}


def migrate(folder: ProjectFolder) -> Path | None:
    """Convert a project to today's format. If it cannot be changed, give a converted copy."""
    old = Database(folder.path / DATABASE_FILE)
    if not folder.exists or old.read_format() == FORMAT:
        return None
    try:
        with folder.lock():
            if (version := old.read_format()) < FORMAT:
                # project.json changes first, so that an earlier release refuses the project
                # instead of misreading its new database.
                folder.write(format_1.add_landmarks(folder, old) if version == 1 else folder.read())
                draft = folder.path / ".migrating.sqlite"
                _convert(folder, old, draft)
                move_file(draft, old.path)
        return None
    except (PlastError, OSError):
        if old.read_format() == FORMAT:
            return None
        copy = Path(mkdtemp(prefix="plast-"))
        weakref.finalize(folder, shutil.rmtree, copy, ignore_errors=True)
        _convert(folder, old, copy / DATABASE_FILE)
        for path in folder.path.glob("corrections/**/*.tif"):
            target = copy / path.relative_to(folder.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        return copy


def _convert(folder: ProjectFolder, old: Database, path: Path) -> None:
    for leftover in (path, Path(f"{path}-journal")):
        leftover.unlink(missing_ok=True)
    convert = _CONVERTERS[old.read_format()]
    with old.reading() as source, Database(path).writing() as db:
        convert(folder, source, db)
