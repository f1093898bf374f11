import subprocess
import sys
from importlib.metadata import requires


def test_opencv_is_headless_and_qt_is_an_extra():
    required = [line for line in requires("napari-plast") if "extra ==" not in line]
    assert [line.split(">")[0] for line in required if "opencv" in line] == [
        "opencv-python-headless"
    ]
    assert not [line for line in required if "pyqt" in line.lower() or "pyside" in line.lower()]


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, napari_plast; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
