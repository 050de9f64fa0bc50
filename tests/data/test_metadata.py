import pytest

from frugan.data import read
from frugan.errors import FruganError

CLEAN = "file_name,label,group\nimg/a.png,rayé,7\nimg/b.png,ok,7\nimg/c.png,ok,8\n"


@pytest.fixture
def read_with(tmp_path, save):
    for name in "abc":
        save(f"img/{name}.png")

    def read_with(text, name="metadata.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read(tmp_path, **options)

    return read_with


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("file_name,label,group", "File Name,LABEL,Group"),
        CLEAN.replace("img/", "IMG\\").replace(".png", ".PNG"),
        CLEAN.replace("img/", "C:\\Users\\me\\img\\"),
        CLEAN.replace("img/", ""),
        CLEAN.replace(".png", ""),
        CLEAN.replace("ok,8", "OK.,8"),
        CLEAN.replace("ok,7", "ok\0,\N{FULLWIDTH DIGIT SEVEN}"),
        CLEAN.replace("ok,7", "ok,007").replace("é,7", "e\u0301,7.0"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Defects, March\n\n" + CLEAN,
        CLEAN + "img/deleted.png,ok,9\nimg/a.png,rayé,7\n",
        'group,note,label,file_name\n8,"two\nlines, quoted",ok,img/c.png\n7,,ok,./img/b.png\n7,,rayé,"img/a.png"',
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_one_result(read_with, text):
    images = read_with(text)
    assert (images.classes, images.labels.tolist(), images.groups.tolist()) == (("ok", "rayé"), [1, 0, 0], [0, 0, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.replace("img/c.png,ok,8\n", ""), r"no row for img/c\.png"),
        (CLEAN.replace("ok,8", ",8"), "line 4 gives img/c.png no label"),
        (CLEAN.replace("ok,7", "ok,"), "line 3 gives img/b.png no group"),
        (CLEAN.replace("ok,8", "ok,#N/A"), "line 4 .* no group"),
        (CLEAN.replace("ok,8", "#DIV/0!,8"), "line 4 .* no label"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace("ok,8", "ok,1.23E+11"), "line 4: a spreadsheet has rounded"),
        (CLEAN.replace("rayé", "bent, rusty"), "line 2 has more cells"),
        (CLEAN + "img/a.png,ok,7", "line 2 and .* line 5 .* different labels"),
        (CLEAN.replace("group", "split"), "'7' is not a split"),
        (CLEAN.replace("group", "Label"), "two label columns"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(read_with, text, cause):
    with pytest.raises(FruganError, match=cause):
        read_with(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(read_with, encoding):
    with pytest.raises(FruganError, match="CSV UTF-8"):
        read_with(CLEAN, encoding=encoding)


def test_groups_hold_without_labels(read_with):
    images = read_with(CLEAN.replace("ok,8", ",8"), name="Metadata.CSV", labels=False)
    assert (images.labels, images.groups.tolist()) == (None, [0, 0, 1])


def test_a_bare_name_that_fits_two_files_is_not_guessed(read_with, save):
    save("other/a.png")
    with pytest.raises(FruganError, match=r"no row for img/a\.png"):
        read_with(CLEAN.replace("img/", ""))


def test_each_split_may_have_its_own_table(tmp_path, save):
    for split, labels in [("train", "xy"), ("test", "yx")]:
        save(f"{split}/1.png")
        save(f"{split}/2.png")
        (tmp_path / split / "metadata.csv").write_text("file_name,label\n1.png,{}\n2.png,{}".format(*labels))
    images = read(tmp_path)
    assert images.labels.tolist() == [1, 0, 0, 1]
    assert images.splits.tolist() == ["test", "test", "train", "train"]


@pytest.mark.parametrize(("groups", "classes"), [("1122", ()), ("1234", ("ann", "bob"))])
def test_folders_that_the_table_makes_groups_are_not_classes(tmp_path, save, groups, classes):
    names = [save(name).relative_to(tmp_path) for name in ("ann/1.png", "ann/2.png", "bob/1.png", "bob/2.png")]
    rows = [f"{name},{group}" for name, group in zip(names, groups, strict=True)]
    (tmp_path / "metadata.csv").write_text("\n".join(["file_name,group", *rows]))
    assert read(tmp_path).classes == classes
