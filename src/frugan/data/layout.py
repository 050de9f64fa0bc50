"""What folder and file names say about classes, subjects and splits.

Class names are stored with the model and shown in reports, so folders that look like people are not classes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from frugan.data.parts import Marks, Part

Folders = Literal["auto", "classes"]

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
MOST_CLASSES = 20
"""More folders than this are taken for subjects, unless something says that they are classes."""
SUBJECT_WORDS = "sub|subj|subject|patient|pat|pt|case|participant|person|volunteer|mrn|pid|id"
SUBJECT = re.compile(rf"(?<![a-z])({SUBJECT_WORDS})[-_ #]*\d+|^sub-[a-z0-9]+|^[ps][-_ ]?\d\d+(?![a-z0-9])", re.I)
NAMED_SUBJECT = re.compile(r"(sub|subj|subject|patient|participant)[-_ ]?\d+", re.I)
TITLED_SUBJECT = re.compile(r"(subject|patient|participant|volunteer)[-_ ]+\w", re.I)
COHORT_ID = re.compile(r"oas[12]_\d{4}|oas[34]\d{4}|(?<!\d)\d{3}_s_\d{4}")
"""OASIS's and ADNI's ids, which are followed by each session's own marks."""
CLASS = re.compile(r"(class|label|category|grade|type|digit)[-_ ]*\d+|n\d{8}$|.$", re.I)
NUMBERED_NAME = re.compile(r"\d+[-_. ]+[a-z]{3}", re.I)
# Names that tell one subject's scans apart, and so cannot tell subjects apart.
WITHIN_SUBJECT = re.compile(
    r"((t[12](w|c|ce|gd)?|flair|pd|dwi|dti|adc|swi|bold|mprage|ct|pet|mri?|anat|func|dicoms?|dcm|nifti|nii|raw|brain"
    r"|images?|imaging|img|volumes?|vol|scans?|data|axial|coronal|sagittal|pre|post|baseline|follow-?up"
    r"|(ses|session|visit|run|study|exam|series|se|st)[-_ ]?\d+|(19|20)\d\d([-_]?\d\d[-_]?\d\d)?)($|[-_ .]+))*",
    re.I,
)


def split_named(text: str) -> str | None:
    return SPLITS.get(text.strip().lower())


@dataclass
class _Place:
    part: Part
    label: str | None
    """What a table says."""
    folders: list[str]
    """Without those that name a split."""
    split: str | None = None
    domain: str | None = None

    @property
    def file(self) -> str:
        return self.part.name.rpartition("/")[2]

    @property
    def top(self) -> str | None:
        return self.folders[0] if self.folders else None


def read_layout(
    parts: Sequence[Part], labelled: bool, stated: Sequence[str | None], groups: Sequence[str] | None, folders: Folders
) -> tuple[list[Marks], list[str]]:
    """Each part's marks, as far as its path and its tags give them, and a note on how the folders were read.

    ``stated`` are the parts' labels and ``groups`` their groups, where a table gives them.
    """
    lookalikes = _classes_named_like_splits(parts)
    places = [_place(part, label, lookalikes) for part, label in zip(parts, stated, strict=True)]
    while all(place.folders[:1] == places[0].folders[:1] != [] for place in places):
        for place in places:
            del place.folders[0]
    levels = _levels(places)
    if folders == "auto":
        levels = {depth: level for depth, level in levels.items() if not _are_stated_classes(level)}
    ids = [depth for depth, level in levels.items() if _are_identifiers(set(level))]
    people = [depth for depth, level in levels.items() if folders == "auto" and _may_be_people(level, bool(groups))]
    subjects = groups or _subjects(places, min(ids, default=None), min(people, default=None))
    if folders == "auto" and not groups:
        cohort = [COHORT_ID.search(part.name.casefold()) for part in parts]
        subjects = [found[0] if found else subject for found, subject in zip(cohort, subjects, strict=True)]
    known = [subject if groups or place.part.scan else None for place, subject in zip(places, subjects, strict=True)]
    labels: list[str | None] = [None] * len(places)
    notes = []
    if labelled and all(place.domain for place in places):
        labels, notes = [place.domain for place in places], ["The domains A and B of the folder names are the classes."]
    elif labelled and 0 not in ids + people and _are_classes(places, known):
        labels = [place.top for place in places]
        notes = ["Classes are the folder names, which the model stores; give people's folders a group in metadata.csv."]
    elif labelled and len({place.top for place in places} - {None}) > 1:
        remedy = "add --data.folders classes" if 0 in people and 0 not in ids else "label them in a metadata.csv"
        notes = [f"The folders were read as subjects, not classes; if they are classes, {remedy}."]
    return list(map(Marks, labels, subjects, (place.split for place in places))), notes


def _split_of(folder: str) -> str | None:
    return split_named(re.sub(r"[-_ ]?(set|data|images)$", "", folder.lower()))


def _classes_named_like_splits(parts: Sequence[Part]) -> set[str]:
    """The paths of such folders: train beside bus and tram, or valid beside invalid, with no other split in sight."""
    siblings = defaultdict(set)
    for parent, _, name in {part.name.rpartition("/")[0].rpartition("/") for part in parts}:
        siblings[parent].add(name)
    found = set()
    for parent, names in siblings.items():
        like = [name for name in names if _split_of(name)]
        others = {name.lower() for name in names if name and not _split_of(name)}
        if len(like) == 1 and {"train": len(others) > 1, "valid": "invalid" in others}.get(like[0].lower()):
            found.add(f"{parent}/{like[0]}".lstrip("/"))
    return found


def _place(part: Part, label: str | None, lookalikes: set[str]) -> _Place:
    place, folders = _Place(part, label, []), part.name.split("/")[:-1]
    for depth, folder in enumerate(folders, 1):
        if "/".join(folders[:depth]) in lookalikes:
            place.folders.append(folder)
        elif domain := re.fullmatch(r"(train|val|test)[-_]?([AB])", folder):
            place.split, place.domain = domain[1], domain[2]
        elif split := _split_of(folder):
            place.split = split
        else:
            place.folders.append(folder)
    return place


def _levels(places: Sequence[_Place]) -> dict[int, dict[str, list[_Place]]]:
    """By depth, the folders that may be subjects, each with what it holds."""
    levels: dict[int, dict[str, list[_Place]]] = defaultdict(lambda: defaultdict(list))
    for place in places:
        for depth, folder in enumerate(place.folders):
            if not WITHIN_SUBJECT.fullmatch(folder) or depth == 0:
                levels[depth][folder].append(place)
    return levels


def _are_stated_classes(level: Mapping[str, list[_Place]]) -> bool:
    """Whether a table gives each folder a label of its own. A few subjects may have that by chance."""
    pairs = {(folder, place.label) for folder, held in level.items() for place in held}
    if not len(pairs) == len(level) == len({label for _, label in pairs} - {None}):
        return False
    return len(level) > MOST_CLASSES or all(folder == label for folder, label in pairs)


def _may_be_people(level: Mapping[str, list[_Place]], grouped: bool) -> bool:
    """Whether there is a subject among the folders, or they are too many for classes and nothing says otherwise."""
    titled = sum(bool(TITLED_SUBJECT.match(name)) for name in level)
    if any(map(NAMED_SUBJECT.match, level)) or titled > max(1, len(level) / 2):
        return True
    # A class has images on both sides of the user's split, and a subject has not.
    classes = sum(bool(CLASS.match(name)) or len({place.split for place in held}) > 1 for name, held in level.items())
    return not grouped and len(level) > max(MOST_CLASSES, 2 * classes)


def _are_identifiers(names: set[str]) -> bool:
    """Whether the folders of one level are named like subjects: patient_7, sub-01, IXI012-HH-1211, 100307."""
    # Two or three folders such as 304 and 316 are more likely to be kinds of a thing.
    digits = 3 if len(names) > 4 else 5
    numbered = {name for name in names if len(re.findall(r"\d", name)) >= digits}
    like = {name for name in numbered if not (CLASS.match(name) or NUMBERED_NAME.match(name))}
    like |= set(filter(SUBJECT.search, names))
    return 2 * len(like) >= len(names) or (len(names) > 100 and all(name.isdecimal() for name in names))


def _subjects(places: Sequence[_Place], ids: int | None, people: int | None) -> list[str | None]:
    """From the patient tag; or else the folder at depth ``ids``; or else the file's name, or that at ``people``."""
    homes = defaultdict(set)
    for place in places:
        for name, home in _trail(place) if place.part.scan else ():
            homes[name].add(home)
    repeated = {name for name, parents in homes.items() if len(parents) > 1}
    # An anonymiser may give everybody the same id.
    tagged = len({place.part.patient for place in places if place.part.patient}) > 1
    # One array of images is a set, while many are each somebody's slices.
    volumes = len({place.part.name for place in places if place.part.count > 1}) > 4

    def subject(place: _Place) -> str | None:
        if tagged and place.part.patient:
            return f"patient {place.part.patient}"
        if ids is not None and ids < len(place.folders):
            return place.folders[ids].casefold()
        if place.part.scan:
            return _scan_subject(place, repeated)
        if named := NAMED_SUBJECT.match(place.file):
            return named[0].casefold()
        if people is not None and people < len(place.folders):
            return place.folders[people].casefold()
        return place.part.name if place.part.count > 1 and (place.part.format == "TIFF" or volumes) else None

    return [subject(place) for place in places]


def _trail(place: _Place) -> list[tuple[str, str]]:
    """The names that may be a scan's subject, outermost first, each with the folder that holds it."""
    names = [folder.casefold() for folder in place.folders]
    if place.part.format == "NIfTI":
        stem = re.sub(r"\.nii(\.gz)?$", "", place.file.casefold())
        if named := SUBJECT.search(stem):
            stem = named[0]
        elif names:
            stem = stem.replace(names[-1], "").strip("-_ .")
        # Without the words at its end that tell a subject's scans apart: ann_t1 and ann_flair are both ann.
        ends = (cut for cut in re.finditer(r"[-_ .]|$", stem) if WITHIN_SUBJECT.fullmatch(stem[cut.end() :]))
        names.append(re.sub(r"(?<=\d{3})_000\d$", "", stem[: next(ends).start()]))
    return [(name, "/".join(names[:depth])) for depth, name in enumerate(names)]


def _scan_subject(place: _Place, repeated: set[str]) -> str:
    """The innermost name that is neither a kind of scan nor, unless it is an id, found in several folders."""
    for name, home in reversed(_trail(place)):
        if SUBJECT.search(name):
            return name
        if not WITHIN_SUBJECT.fullmatch(name) and (name not in repeated or re.search(r"\d\d\d", name)):
            return f"{home}/{name}"
    return place.top or place.part.study or place.part.name


def _are_classes(places: Sequence[_Place], subjects: Sequence[str | None]) -> bool:
    """The top folders are classes, unless they hold one subject each, or are many of scans."""
    names = {place.top for place in places if place.top}
    pairs = {(place.top, subject) for place, subject in zip(places, subjects, strict=True) if place.top and subject}
    crowds = Counter(top for top, _ in pairs)
    personal = crowds and 2 * sum(count > 1 for count in crowds.values()) <= len(crowds)
    many = len({place.top for place in places if place.part.scan}) > MOST_CLASSES
    return len(names) > 1 and not (personal or many)
