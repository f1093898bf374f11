"""Set everything up in ./.venv, then run the demo or the tests: ``python3 start.py demo|test``.

Further arguments go to ``plast demo`` or to pytest. Only Python 3.11 or later is needed.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
QT_PACKAGES = (
    "xvfb xauth libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 "
    "libxcb-render-util0 libxcb-shape0 libxcb-xinerama0 libdbus-1-3 libfontconfig1 "
    "fonts-dejavu-core"
)


def install_system_packages() -> bool:
    """Install what Qt and Xvfb need on Debian or Ubuntu, or say how. Tell if all is there."""
    if not shutil.which("apt-get"):
        if sys.platform == "linux" and not shutil.which("xvfb-run"):
            print(f"Qt and its tests need this system's equivalents of: {QT_PACKAGES}")
        return True
    # A dry run also knows the packages that a later release has renamed.
    plan = subprocess.run(
        ["apt-get", "--simulate", "--no-upgrade", "install", *QT_PACKAGES.split()],
        capture_output=True,
        text=True,
    )
    if plan.returncode == 0 and "\nInst " not in plan.stdout:
        return True
    steps = [
        ["update", "-qq"],
        ["install", "-y", "-qq", "--no-install-recommends", *QT_PACKAGES.split()],
    ]
    quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    if os.geteuid() == 0 and not any(subprocess.call(["apt-get", *s], env=quiet) for s in steps):
        return True
    print(f"napari needs system packages. Run:\n\n  sudo apt-get install {QT_PACKAGES}\n")
    return False


def install_project(extras: str) -> None:
    """Make the environment, unless it is up to date with pyproject.toml."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{extras}"
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    if not PYTHON.exists():
        try:
            venv.create(ENVIRONMENT, with_pip=True)
        except (SystemExit, subprocess.CalledProcessError):
            shutil.rmtree(ENVIRONMENT, ignore_errors=True)
            sys.exit("Python cannot make an environment. Run: sudo apt-get install python3-venv")
    print("Installing napari-plast and what it needs; this takes a few minutes.", flush=True)
    # The newest numba has no wheel for Intel Macs, and pip would try to compile it.
    pip = ["pip", "install", "--quiet", "--prefer-binary", "-e", f".[{extras}]"]
    if subprocess.call([PYTHON, "-m", *pip], cwd=ROOT):
        sys.exit("The installation failed; see above.")
    stamp.write_text(wanted)


def main() -> int:
    task, *arguments = sys.argv[1:] or [""]
    if task not in ("demo", "test"):
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-plast needs Python 3.11 or later.")
    has_qt = install_system_packages()
    if task == "demo":
        install_project("all")
        arguments += [] if has_qt else ["--no-gui"]
        return subprocess.call([PYTHON, "-m", "napari_plast", "demo", *arguments])
    if not has_qt:
        return 1
    install_project("all,test")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"] if shutil.which("xvfb-run") else []
    pytest = ["pytest", "--numprocesses=auto", "--maxprocesses=2"]
    return subprocess.call([*screen, PYTHON, "-m", *pytest, *arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
