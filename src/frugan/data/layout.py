"""What folder and file names say about classes, subjects and splits.

Class names are stored with the model and shown in reports, so a folder that may be a person is never a class.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from frugan.data.parts import Marks, Part

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SUBJECT_WORDS = "sub|subj|subject|patient|pat|pt|case|participant|person|volunteer|mrn|pid|id|study|series|scan|exam"
SUBJECT = re.compile(rf"(?<![a-z])({SUBJECT_WORDS})[-_ #]*\d+|^sub-[a-z0-9]+|^[ps][-_ ]?\d\d+(?![a-z0-9])", re.I)
CLASS = re.compile(r"(class|label|category|grade|type|digit)[-_ ]*\d+|n\d{8}$|\d+[-_. ]+[a-z]{3}", re.I)
# Names that tell one subject's scans apart, and so cannot tell subjects apart.
WITHIN_SUBJECT = re.compile(
    r"((t[12](w|c|ce|gd)?|flair|pd|dwi|dti|adc|swi|bold|mprage|ct|pet|mri?|anat|func|dicoms?|dcm|nifti|nii|raw|brain"
    r"|images?|imaging|img|volumes?|vol|scans?|data|axial|coronal|sagittal|pre|post|baseline|follow-?up"
    r"|(ses|session|visit|run|series|se|st)[-_ ]?\d+|(19|20)\d\d([-_]?\d\d[-_]?\d\d)?)($|[-_ .]+))*",
    re.I,
)


def split_named(text: str) -> str | None:
    return SPLITS.get(text.strip().lower())


@dataclass
class _Place:
    part: Part
    folders: list[str]
    """Without those that name a split."""
    split: str | None = None
    domain: str | None = None

    @property
    def top(self) -> str | None:
        return self.folders[0] if self.folders else None


def read_layout(parts: Sequence[Part], labelled: bool) -> tuple[list[Marks], list[str]]:
    """Each part's marks, as far as its path and its tags give them, and a note on how the folders were read."""
    places = [_place(part) for part in parts]
    while all(place.folders[:1] == places[0].folders[:1] != [] for place in places):
        for place in places:
            del place.folders[0]
    subjects = _subjects(places)
    labels: list[str | None] = [None] * len(places)
    notes = []
    if labelled and all(place.domain for place in places):
        labels, notes = [place.domain for place in places], ["The domains A and B of the folder names are the classes."]
    elif labelled and _are_classes(places, subjects):
        labels, notes = [place.top for place in places], ["Classes are the folder names."]
    elif labelled and len({place.top for place in places} - {None}) > 1:
        notes = ["The folders were read as subjects, not classes; if they are classes, say so in a metadata.csv."]
    return list(map(Marks, labels, subjects, (place.split for place in places))), notes


def _place(part: Part) -> _Place:
    place = _Place(part, [])
    for folder in part.name.split("/")[:-1]:
        if domain := re.fullmatch(r"(train|val|test)[-_]?([AB])", folder):
            place.split, place.domain = domain[1], domain[2]
        elif split := split_named(re.sub(r"[-_ ]?(set|data|images)$", "", folder.lower())):
            place.split = split
        else:
            place.folders.append(folder)
    return place


def _are_identifiers(folders: Iterable[str]) -> bool:
    """Whether the folders of one level are named like subjects: patient_7, sub-01, IXI012-HH-1211, 100307."""
    names = set(folders)
    digits = 3 if len(names) > 4 else 5
    like = sum(
        bool(SUBJECT.search(name) or (re.search(rf"\d{{{digits}}}", name) and not CLASS.match(name))) for name in names
    )
    return 2 * like >= len(names) > 0 or _is_long_count(names)


def _is_long_count(names: set[str]) -> bool:
    return len(names) > 100 and all(name.isdecimal() for name in names)


def _subjects(places: Sequence[_Place]) -> list[str | None]:
    depths = range(max(len(place.folders) for place in places))
    levels = [{place.folders[depth] for place in places if depth < len(place.folders)} for depth in depths]
    level = next((depth for depth in depths if _are_identifiers(levels[depth])), None)
    # An anonymiser may give everybody the same id.
    tagged = len({place.part.patient for place in places} - {None}) > 1
    homes = defaultdict(set)
    for place in places:
        if place.part.scan:
            homes[_stem(place)].add(tuple(place.folders))

    def subject(place: _Place) -> str | None:
        if tagged and place.part.patient:
            return f"patient {place.part.patient}"
        if level is not None and level < len(place.folders):
            return place.folders[level].casefold()
        if place.part.scan:
            return _scan_subject(place, shared_name=len(homes[_stem(place)]) > 1)
        if named := re.match(
            r"(sub|subj|subject|patient|participant)[-_ ]?\d+", place.part.name.rpartition("/")[2], re.I
        ):
            return named[0].casefold()
        return place.part.name if place.part.count > 1 and place.part.format == "TIFF" else None

    return [subject(place) for place in places]


def _stem(place: _Place) -> str:
    """The file's name without its suffix, and without its folder's name, which it often repeats."""
    stem = re.sub(r"\.nii(\.gz)?$", "", place.part.name.rpartition("/")[2].casefold())
    return (stem.replace(place.folders[-1].casefold(), "") if place.folders else stem).strip("-_ .")


def _scan_subject(place: _Place, shared_name: bool) -> str:
    """An id in a volume's name; or else its name, if that is its own; or else its folder."""
    if place.part.format != "DICOM":
        stem = _stem(place)
        if named := SUBJECT.search(stem):
            return named[0]
        if not WITHIN_SUBJECT.fullmatch(stem):
            own = next(
                stem[: cut.start()]
                for cut in re.finditer(r"[-_ .]|$", stem)
                if WITHIN_SUBJECT.fullmatch(stem[cut.end() :])
            )
            numbered = re.match(r".*?(?<![a-z])[a-z]*\d{3,}(?=[-_][a-z]|_000\d$)", own)
            if re.search(r"\d", own) or not shared_name:
                return (numbered[0] if numbered else own) if own[:1].isalpha() else "/".join([*place.folders, own])
    folders = list(place.folders)
    while len(folders) > 1 and WITHIN_SUBJECT.fullmatch(folders[-1]):
        folders.pop()
    return "/".join(folders) or place.part.study or place.part.name


def _are_classes(places: Sequence[_Place], subjects: Sequence[str | None]) -> bool:
    """The top folders are classes, unless they are named like subjects or, with scans, hold one subject each."""
    names = {place.top for place in places if place.top}
    scans = {(place.top, subject) for place, subject in zip(places, subjects, strict=True) if place.part.scan}
    crowds = Counter(top for top, _ in scans if top)
    personal = crowds and 2 * sum(count > 1 for count in crowds.values()) <= len(crowds)
    return len(names) > 1 and not personal and not _are_identifiers(names)
