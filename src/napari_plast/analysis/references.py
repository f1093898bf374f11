"""Which sample each sample is compared with."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from napari_plast.errors import PlastError, Remedy
from napari_plast.model import Sample
from napari_plast.phrases import list_some

UNTREATED = re.compile(
    r"(?<![a-z])((un|non|not)[-_ ]?(treated|stressed|induced|stimulated)|control|ctrl|ctl|ctr"
    r"|mock|vehicle|dmso|none|before|baseline|basal|normal)(?![a-z])",
    re.IGNORECASE,
)
_WILD_TYPE = re.compile(r"[-_ ]?(?<![a-z])(wt|wild[-_ ]?type)(?![a-z])[-_ ]?", re.IGNORECASE)
# How a reference is named, surest first: as untreated; as a usual medium; or as no dose or time,
# such as "-rap" or "t0". A minus comes last, since in "-glucose" it marks the treatment.
_USUAL_CONDITIONS = (
    UNTREATED,
    re.compile(
        r"^(\+?(yp[ae]?da?|sd|sc|scd|sdc|emm|rich|glucose|log|fed|ut|nt|no)|\+(n|glc|glu))$",
        re.IGNORECASE,
    ),
    re.compile(
        r"(?<![a-z])(no[-_ ].|minus.)|^[-−]|(?<![\w.,])t?0+(\.0+)?(?![\d.,])|_t?0+(?![\d.,])",
        re.IGNORECASE,
    ),
)


def _list_signs(name: str) -> list[bool]:
    """Tell which signs of a control a condition's name has, surest first."""
    rest = _WILD_TYPE.sub("", name)
    is_plain = bool(name) and not rest
    return [rest != name, is_plain, *(bool(usual.search(rest)) for usual in _USUAL_CONDITIONS)]


def choose_reference(samples: Iterable[Sample]) -> str:
    """Give the condition named like a control, or else the first: 5min comes before 30min.

    A condition with far fewer proteins than the largest is passed over, whatever its name.
    """
    sizes = Counter(sample.condition for sample in set(samples))

    def order(name: str) -> tuple[object, ...]:
        padded = re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(12), name.casefold())
        is_small = 2 * sizes[name] + 20 < max(sizes.values())
        return is_small, [not sign for sign in _list_signs(name)], padded, name

    return min(sizes, key=order)


def _is_control(protein: str) -> bool:
    return bool(UNTREATED.fullmatch(protein) or _WILD_TYPE.fullmatch(protein))


def choose_references(
    samples: Sequence[Sample], name: str | None
) -> tuple[dict[Sample, Sample], tuple[str, ...]]:
    """Give each sample the one that it is compared with, and a note if that was our choice.

    ``name`` is a condition (each protein against itself there), a protein (each against it in the
    same condition) or one sample's name. With none, it is that of `choose_reference`, or without
    conditions the protein that is named like a control.
    """
    conditions = list(dict.fromkeys(sample.condition for sample in samples))
    proteins = list(dict.fromkeys(sample.protein for sample in samples))
    notes: tuple[str, ...] = ()
    if name is None:
        if len(conditions) > 1:
            name = choose_reference(samples)
        elif (name := next(filter(_is_control, proteins), None)) is None:
            note = (
                f"No sample is the reference, so there is no P; name one with {Remedy.REFERENCE}."
            )
            return {}, (note,) if samples[1:] else ()
        is_usual = not name or any(_list_signs(name))
        why = "" if is_usual else ", though its name does not say that it is the control"
        which = name or "the unnamed condition"
        notes = (f"The reference is {which}{why}; {Remedy.REFERENCE} names another.",)

    for spell in (str, str.casefold):
        wanted = spell(name.strip())
        for condition in (one for one in conditions if spell(one) == wanted):
            return {s: Sample(s.protein, condition) for s in samples}, notes
        for protein in (one for one in proteins if spell(one) == wanted):
            return {s: Sample(protein, s.condition) for s in samples}, notes
        for sample in (one for one in samples if spell(one.name) == wanted):
            return dict.fromkeys(samples, sample), notes
    known = [*filter(None, conditions), *proteins]
    raise PlastError(
        f"The reference {name} is no condition, protein or sample here; choose among "
        f"{list_some(known, 12)}."
    )
