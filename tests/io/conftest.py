import io
import itertools
import re
import shlex

import numpy as np
import pytest
import tifffile

from napari_plast.cli.options import parse_channels
from napari_plast.errors import spell_remedies
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.diagnosis.advice import AdviceError
from napari_plast.io.screen.discover import find_screen
from napari_plast.settings import InputSettings, ReadSettings


def _make_template():
    tifffile.imwrite(stream := io.BytesIO(), np.full((4, 4), 0xABCD, "<u2"), metadata=None)
    return stream.getvalue()


class Microscope:
    """A folder of tiny images whose pixels are a number that tells which file each came from."""

    template = _make_template()

    def __init__(self, folder):
        self.folder, self.names, self.read = folder, [None], ReadSettings()
        folder.mkdir(exist_ok=True)

    def save(self, *forms):
        """Save a file for each name. ``a{1|2}.tif`` stands for ``a1.tif`` and ``a2.tif``."""
        for form in forms:
            pieces = re.split(r"\{([^}]*)\}", form)
            choices = [p.split("|") if n % 2 else [p] for n, p in enumerate(pieces)]
            for name in map("".join, itertools.product(*choices)):
                pixels = len(self.names).to_bytes(2, "little") * 16
                self.write(name, self.template.replace(b"\xcd\xab" * 16, pixels))
                self.names.append(name)
        return self

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def find(self, options="", source="", **inputs):
        """Find the screen, with options as they are typed on the command line."""
        words, read, channels = shlex.split(spell_remedies(options)), {}, []
        for option, value in zip(words[::2], words[1::2], strict=True):
            if option == "--channel":
                channels.append(value)
            elif option == "--pattern":
                inputs["pattern"] = value
            else:
                read[option[2:]] = int(value) if value.isdigit() else value
        self.read = ReadSettings(**read)
        settings = InputSettings(channels=parse_channels(channels) or {}, **inputs)
        return find_screen(self.folder / source, settings, self.read)

    def advise(self, options=""):
        """Give the options that the message of a stopped run offers, as they would be pasted."""
        with pytest.raises(AdviceError) as stop:
            self.find(options)
        return re.findall(r"add: (.*)", spell_remedies(str(stop.value)))

    def numbers(self, field):
        """Give the number in the first pixel of each of a field's channels."""
        images = read_field(field, self.read)
        planes = (images.signal, images.cell, images.nucleus)
        return [int(plane[0, 0]) for plane in planes if plane is not None]

    def origins(self, field):
        """Give the files whose pixels a field's signal, cell and nucleus show."""
        return [self.names[number] for number in self.numbers(field)]


@pytest.fixture
def scope(tmp_path):
    return Microscope(tmp_path / "experiment")


@pytest.fixture(scope="session")
def make_scope():
    return Microscope
