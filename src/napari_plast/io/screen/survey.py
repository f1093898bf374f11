"""Everything that can be told of a screen's files without asking the user."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import ENDINGS, FOREIGN
from napari_plast.io.names import join_conditions
from napari_plast.io.screen.channels.roles import ChannelName, keep_named
from napari_plast.io.screen.files.contents import Position, open_sets
from napari_plast.io.screen.files.folders import list_folder, make_text
from napari_plast.io.screen.files.image_sets import (
    FoundFiles,
    ImageSet,
    SurveyedChannel,
    gather_sets,
)
from napari_plast.io.screen.names.file_patterns import NamePart
from napari_plast.io.screen.names.naming import Meaning, Name, Span, spread, strip_ending
from napari_plast.io.screen.names.rule.labels import LabelReading, read_labels
from napari_plast.io.screen.names.rule.parts import split_parts
from napari_plast.io.screen.names.rule.rows import Label
from napari_plast.io.screen.samples.tagged import find_tagged_gene
from napari_plast.model import Role
from napari_plast.settings.inputs import InputSettings, ReadSettings

MANIFEST = "a manifest"


@dataclass(frozen=True)
class ScreenSurvey:
    """A screen's positions with their samples, whether or not they can be run."""

    found: FoundFiles
    positions: list[Position]
    readings: dict[Label, LabelReading]

    def split_name(self, position: Position, name: Name) -> tuple[NamePart, ...]:
        """Give the path of one of a position's files in its parts, as they were read."""
        meanings = self.readings[position.label].meanings if position.label else {}
        spans = list(name.spans)
        for part in split_parts(strip_ending(name.path)):
            if not any(part.start < span.end and span.start < part.end for span in name.spans):
                # Meanings are filed under whole tokens, and a part may be only a piece of one, as
                # the 3 of cdc48-3 is.
                inside = (
                    m for text, m in meanings.items() if part.text in text and m != Meaning.IGNORE
                )
                meaning = meanings.get(part.text) or next(inside, Meaning.IGNORE)
                end = part.end
                if position.field.protein == find_tagged_gene(part.text) != "":
                    # Of Git1GFP, only Git1 is the protein.
                    end, meaning = part.start + len(position.field.protein), Meaning.PROTEIN
                spans.append(Span(part.start, end, meaning))
        parts, at = [], 0
        for start, end, meaning in sorted(spans):
            parts += [NamePart(name.path[at:start], None), NamePart(name.path[start:end], meaning)]
            at = end
        return tuple(part for part in (*parts, NamePart(name.path[at:], None)) if part.text)

    def describe_examples(self, positions: list[Position]) -> Iterator[str]:
        """Say how the names of a few positions were read."""
        for position in spread(positions, 3):
            field = position.field
            channel = position.signal or position.channels[0]
            path = channel.name.path if channel.name else make_text(channel.source.path.name)
            scene = f" ({position.label.scene})" if position.label and position.label.scene else ""
            known = {
                m: getattr(field, m) for m in ("protein", "condition", "replicate", "plate", "well")
            }
            meanings = self.readings[position.label].meanings if position.label else {}
            known["field"] = " ".join(text for text in meanings if meanings[text] is Meaning.FIELD)
            known["channel"] = channel.called.word
            said = ", ".join(f"{meaning} {text}" for meaning, text in known.items() if text)
            yield f"{path}{scene} → {said}"


@contextmanager
def pause_collector() -> Iterator[None]:
    """Pause garbage collection, which would search a large screen's records again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@pause_collector()
def survey_screen(source: Path, settings: InputSettings, read: ReadSettings) -> ScreenSurvey:
    """Read the names and headers of a folder of images, one image or a manifest's images."""
    if not source.exists():
        raise PlastError(f"{source} does not exist; name a folder of images or a manifest.")
    if source.is_file() and source.suffix.lower() not in (*ENDINGS, *FOREIGN):
        found = _gather_manifest(source, settings)
    else:
        found = gather_sets(list_folder(source, settings, read), settings, read)
    positions = open_sets(found, settings, read)
    folder = source.absolute().parent if source.is_file() else source.resolve()

    def read_samples() -> dict[Label, LabelReading]:
        # Stray files must not change how the names of the fields are read.
        sound = [position for position in positions if not position.fault] or positions
        labels = (position.label for position in sound if position.label)
        return read_labels(labels, make_text(folder.name), settings.plate_map is not None)

    readings = read_samples()
    genes = {x: gene for x in readings if not x.protein and (gene := find_tagged_gene(x.path))}
    # In "Aly2 Git1GFP" the rule may take Aly2 for the protein, since it varies. It is a genotype,
    # so the labels are read again with the tagged gene as their protein.
    if any(_is_misread(readings[label], gene) for label, gene in genes.items()):
        positions = [_give_protein(position, genes) for position in positions]
        readings = read_samples()
    return ScreenSurvey(
        found, [_name_sample(position, readings) for position in positions], readings
    )


def _is_misread(reading: LabelReading, gene: str) -> bool:
    return bool(reading.protein) and gene.casefold() not in reading.protein.casefold()


def _give_protein(position: Position, genes: Mapping[Label, str]) -> Position:
    if position.label is None or not (gene := genes.get(position.label)):
        return position
    field = replace(position.field, protein=gene)
    return position._replace(field=field, label=position.label._replace(protein=gene))


def _gather_manifest(path: Path, settings: InputSettings) -> FoundFiles:
    from napari_plast.io.screen.files.manifest import read_manifest

    screen = read_manifest(path, settings)
    unwanted = settings.words.keys() - keep_named(settings.words).keys() - {Role.SIGNAL}
    unwanted |= {Role.MARKER} if settings.markers == () else set()
    sets = [
        ImageSet(
            field.without(set(Role) - {Role.MASK}),
            tuple(
                SurveyedChannel(ChannelName(name=c.name), c.source, c.role)
                for c in field.without([Role.MASK]).channels
            ),
        )
        for field in (field.without(unwanted) for field in screen.fields)
    ]
    return FoundFiles(MANIFEST, sets, [*screen.incomplete], [*screen.ignored], [*screen.notes])


def _name_sample(position: Position, readings: dict[Label, LabelReading]) -> Position:
    if position.label is None or position.label not in readings:
        return position._replace(label=None)
    said, known = readings[position.label], position.field
    field = replace(
        known,
        protein=known.protein if position.label.protein else said.protein,
        condition=join_conditions(said.condition, known.condition),
        plate=known.plate or said.plate,
        well=known.well or (said.well and (position.well or said.well)),
        replicate=known.replicate or said.replicate,
    )
    return position._replace(field=field)
