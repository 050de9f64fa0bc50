"""Labels, groups and splits from metadata.csv, as spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from frugan.data.files import File
from frugan.data.layout import split_named
from frugan.errors import FruganError

NAME = "metadata.csv"
MOST_BYTES = 2**28
# Headings without case, spaces or punctuation; the first that a table has is used.
HEADINGS = {
    "file_name": ("filename", "filenames", "file", "filepath", "path", "image", "imagename"),
    "label": ("label", "labels", "class"),
    "group": ("group", "groups", "subject", "subjectid", "patient", "patientid"),
    "split": ("split",),
}
MISSING = re.compile(r"|\?|n/?a|nan|null|-?inf(inity)?|#n/a|#[a-z/0]+[!?]|#+", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    where: str
    """The table and line, for messages."""
    path: str
    values: dict[str, str]


def read_tables(files: Sequence[File]) -> list[Row]:
    """The rows of every table, with paths from the source's root."""
    rows = [row for file in files for row in _rows(file)]
    if files and not rows:
        raise FruganError(f"{files[0].name} has a header and no rows; fill it in, or remove it")
    return rows


def in_use(rows: Sequence[Row], labelled: bool) -> list[Row]:
    """The rows with only the columns that are wanted and filled in; none if there are no such columns."""
    wanted = ("label", "group", "split")[not labelled :]
    used = [column for column in wanted if any(row.values.get(column) for row in rows)]
    return [Row(row.where, row.path, {key: row.values.get(key, "") for key in used}) for row in rows if used]


def columns_for(rows: Sequence[Row], names: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each column's value for each of these files, and notes. Every file needs a row, its own or its folder's."""
    found = _match(rows, list(dict.fromkeys(names)))
    if missing := [name for name, matches in found.items() if not matches]:
        raise FruganError(
            f"{NAME} has no row for {missing[0]} ({len(missing):,} such files); add the rows, or remove the files. "
            "file_name is the path from the table's folder"
        )
    columns = {}
    for column in rows[0].values:
        values = {name: _agreed(matches, column) for name, matches in found.items()}
        spellings = {_plain(value): value for value, _ in reversed(Counter(values.values()).most_common())}
        columns[column] = [spellings[_plain(values[name])] for name in names]
    unused = len(rows) - len({row.where for matches in found.values() for row in matches})
    return columns, [f"Rows of {NAME} that name no image ({unused:,}) were passed over."] if unused else []


def known_labels(rows: Sequence[Row], names: Sequence[str]) -> list[str | None]:
    """Each file's label, where it has one. Even when labels are not wanted, they tell class folders from subjects."""
    found = _match(rows, list(dict.fromkeys(names))) if rows else {}
    return [next((row.values.get("label") or None for row in found.get(name, ())), None) for name in names]


def _match(rows: Sequence[Row], names: Sequence[str]) -> dict[str, list[Row]]:
    """By path; by a name that lacks the folder or the suffix, or has more folders, if only one file fits; by folder."""
    index, longer = defaultdict(list), defaultdict(list)
    for row in rows:
        index[row.path.casefold()].append(row)
    for path in index:
        for tail in _tails(path)[1:]:
            longer[tail].append(path)
    shorter = {name: _short_forms(name.casefold()) for name in names}
    claims = Counter(form for forms in shorter.values() for form in forms)
    own = {name.casefold() for name in names}

    def rows_of(name: str) -> list[Row]:
        key = name.casefold()
        if exact := index.get(key):
            return [row for row in exact if row.path == name] if any(row.path == name for row in exact) else exact
        paths = [form for form in shorter[name] if claims[form] == 1 and form in index and form not in own]
        paths += [path for path in longer.get(key, ()) if path not in own]
        paths += [str(folder) for folder in PurePosixPath(key).parents if str(folder) in index]
        return index[paths[0]] if paths else []

    return {name: rows_of(name) for name in names}


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _short_forms(path: str) -> list[str]:
    """The path with any run of folders left out before the name, with and without its suffix."""
    *folders, base = path.split("/")
    stem = re.sub(r"\.nii\.gz$|\.[^.]*$", "", base)
    runs = [(start, end) for start in range(len(folders) + 1) for end in range(start, len(folders) + 1)]
    forms = ("/".join([*folders[:start], *folders[end:], last]) for start, end in runs for last in (base, stem))
    return list(dict.fromkeys(forms))


def _plain(value: str) -> str:
    """What two spellings of one label or group share. The commonest spelling is the one kept."""
    return unicodedata.normalize("NFKC", value).casefold().rstrip(".")


def _agreed(rows: Sequence[Row], column: str) -> str:
    first = rows[0]
    for row in rows:
        if not row.values[column]:
            advice = ", or pass --no-labels" if column == "label" else ""
            raise FruganError(f"{row.where} gives {row.path} no {column}; fill in every row{advice}")
        if _plain(row.values[column]) != _plain(first.values[column]):
            raise FruganError(f"{first.where} and {row.where} give {row.path} different {column}s; keep one")
    return first.values[column]


def _rows(file: File) -> Iterator[Row]:
    with file.open() as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise FruganError(f"{file.name} is past the limit of {MOST_BYTES // 2**20} MiB; remove the unused columns")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FruganError(f'{file.name} is not UTF-8 text; save it as "CSV UTF-8"') from error
    delimiter, skipped, headings = _find_header(text, file.name)
    columns = {
        column: headings.index(present[0])
        for column, spellings in HEADINGS.items()
        if (present := [spelling for spelling in spellings if spelling in headings])
    }
    if twice := [column for column, position in columns.items() if headings.count(headings[position]) > 1]:
        raise FruganError(f"{file.name} has two {twice[0]} columns; keep one")
    for line, cells in _records(text, delimiter, file.name):
        where = f"{file.name} line {line}"
        if line <= skipped or not any(cells) or list(map(_heading, cells)) == headings:
            continue
        if any(cells[len(headings) :]):
            raise FruganError(f"{where} has more cells than the header; put quotes around text that has {delimiter!r}")
        values = {column: cells[position] if position < len(cells) else "" for column, position in columns.items()}
        parts = [*file.folder.split("/"), *re.split(r"[/\\]", values.pop("file_name"))]
        path = "/".join(part for part in parts if part not in ("", "."))
        yield Row(where, path, {column: _value(column, cell, where) for column, cell in values.items()})


def _records(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [unicodedata.normalize("NFC", cell).strip() for cell in cells]
    except csv.Error as error:
        raise FruganError(
            f"{name} line {reader.line_num} is not valid CSV ({error}); look for a stray quote"
        ) from error


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _find_header(text: str, name: str) -> tuple[str, int, list[str]]:
    """The separator that shows a file_name column, the header's line, and its headings. Titles may stand above it."""
    for delimiter in ",;\t|":
        for line, cells in _records(text[:20_000], delimiter, name):
            headings = list(map(_heading, cells))
            if line <= 20 and len(headings) > 1 and set(headings) & set(HEADINGS["file_name"]):
                return delimiter, line, headings
    raise FruganError(
        f'{name} has no header like "file_name,label,group"; add one and save it as "CSV UTF-8", '
        "or rename the file if it is not meant for frugan"
    )


def _value(column: str, cell: str, where: str) -> str:
    """A cell without what spreadsheets add: 3.0 is 3, and as a group so is 003."""
    text = " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]", "", cell).split())
    text = re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)
    if MISSING.fullmatch(text) or (text == "-" and column != "label"):
        return ""
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text):
        raise FruganError(f"{where}: a spreadsheet has rounded the {column} to {text}; format that column as text")
    if column == "split":
        if split := split_named(text):
            return split
        raise FruganError(f"{where}: {text!r} is not a split; write train, val or test")
    return re.sub(r"^0+(?=\d+$)", "", text) if column == "group" else text
