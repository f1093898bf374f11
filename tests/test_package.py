import inspect
import re
import subprocess
import sys
from importlib.metadata import requires

import napari_plast


def test_opencv_is_headless_and_qt_is_an_extra():
    required = [line for line in requires("napari-plast") if "extra ==" not in line]
    assert [line.split(">")[0] for line in required if "opencv" in line] == [
        "opencv-python-headless"
    ]
    assert not [line for line in required if "pyqt" in line.lower() or "pyside" in line.lower()]


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, napari_plast; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_dir_shows_the_api_and_every_name_loads():
    assert {"Project", "Outlines", "PlastError", "locate", "segment"} <= set(dir(napari_plast))
    for name in napari_plast.__all__:
        assert getattr(napari_plast, name).__name__ == name


def test_every_class_of_ours_that_the_api_takes_is_exported():
    exported = [getattr(napari_plast, name) for name in napari_plast.__all__]
    methods = [one for name, one in inspect.getmembers(napari_plast.Project) if name[0] != "_"]
    for function in filter(inspect.isroutine, [*exported, *methods]):
        for parameter in inspect.signature(function).parameters.values():
            # A class whose module is loaded only on use is named in quotes.
            is_quoted = isinstance(parameter.annotation, str)
            ours = r"\b[A-Z]\w+" if is_quoted else r"napari_plast[\w.]*\.(\w+)"
            names = set(re.findall(ours, str(parameter.annotation)))
            assert names - {"None", "Progress", "Sequence"} <= set(napari_plast.__all__), function
