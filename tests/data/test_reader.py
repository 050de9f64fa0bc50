import errno
import os
import shutil
import struct
import tempfile
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from frugan.config.data import DataConfig, parse_size
from frugan.data import bundled, limits, read
from frugan.errors import FruganError

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
sizes = st.tuples(st.integers(5, 40), st.integers(5, 40))


@pytest.mark.parametrize("zipped", [False, True])
def test_what_systems_leave_behind_is_ignored(tmp_path, save, zipped):
    save("set/B.JPG", format="JPEG")
    save("set/.ipynb_checkpoints/B-checkpoint.jpg")
    save("set/__MACOSX/a.png")
    (tmp_path / "set/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (tmp_path / "set/._a.png").write_bytes(b"\0\5\x16\7")
    images = read(shutil.make_archive(tmp_path / "a", "zip", tmp_path, "set") if zipped else tmp_path / "set")
    assert (len(images), images.classes, images.labels) == (1, (), None)
    assert len(images.survey.ignored) == 4


def test_a_zip_from_macos_keeps_its_accents_and_one_in_a_code_page_is_named(tmp_path, save):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for folder in ("ok", "rayXYZ"):
            archive.write(save("a.png"), f"{folder}/a.png")
    content = (tmp_path / "a.zip").read_bytes()
    (tmp_path / "a.zip").write_bytes(content.replace(b"XYZ", "e\u0301".encode()))
    assert read(tmp_path / "a.zip").classes == ("ok", "rayé")
    (tmp_path / "a.zip").write_bytes(content.replace(b"XYZ", "ées".encode("cp437")))
    with pytest.raises(FruganError, match="not UTF-8; unpack it"):
        read(tmp_path / "a.zip")


def test_a_run_kept_among_the_images_and_a_link_loop_add_nothing(tmp_path, save):
    save("a.png")
    save("runs/a/samples.png")
    (tmp_path / "runs/a/private").mkdir()
    (tmp_path / "runs/a/config.toml").touch()
    (tmp_path / "runs/loop").symlink_to(tmp_path)
    assert read(tmp_path).names == ("a.png",)
    with pytest.raises(FruganError, match="is a run, not a set of images"):
        read(tmp_path / "runs/a")


def test_an_empty_file_and_half_a_jpeg_are_named_together(tmp_path, save, noise):
    save("good.png")
    (tmp_path / "empty.png").touch()
    half = save("half.jpg", noise(64, 64))
    half.write_bytes(half.read_bytes()[: half.stat().st_size // 2])
    with pytest.raises(FruganError, match=r"(?s)skip-unreadable.*empty\.png.*half\.jpg"):
        read(tmp_path)
    images = read(tmp_path, skip_unreadable=True)
    assert (images.names, list(images.survey.unreadable)) == (("good.png",), ["empty.png", "half.jpg"])


def test_a_missing_empty_or_cut_source_says_so(tmp_path):
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    for path, cause in [("nowhere", "does not exist"), (".", "holds no images"), ("cut.zip", "not a whole zip")]:
        with pytest.raises(FruganError, match=cause):
            read(tmp_path / path)


@pytest.mark.parametrize(
    ("paths", "classes", "groups", "splits"),
    [
        ("all/dog/1 all/cat/1 all/cat/more/2", ("cat", "dog"), 3, None),
        ("10/a 9/a", ("9", "10"), 2, None),
        ("304/a 316/a", ("304", "316"), 2, None),
        ("n01440764/a n01443537/a", ("n01440764", "n01443537"), 2, None),
        ("Train/1 Train/2 val/3 test/4", (), 4, "train train test val"),
        ("train/cat/1 train/dog/1 test/cat/1", ("cat", "dog"), 3, "test train train"),
        ("train/cat/1 test/cat/1 test/dog/1", ("cat", "dog"), 3, "test train train"),
        ("bus/1 train/1 tram/1", ("bus", "train", "tram"), 3, None),
        (
            "train/bus/1 train/train/1 train/tram/1 test/bus/1 test/train/1 test/tram/1",
            ("bus", "train", "tram"),
            6,
            "test train " * 3,
        ),
        ("valid/1 invalid/1", ("invalid", "valid"), 2, None),
        ("trainA/1 trainB/1 testA/1 testB/1", ("A", "B"), 4, "test test train train"),
        ("patient_1/a patient_1/b patient_2/a", (), 2, None),
        ("IXI012-HH-1211/a IXI012-HH-1211/b IXI013-HH-1212/a", (), 2, None),
        ("ill/P01/a ill/P01/b well/P02/a", ("ill", "well"), 2, None),
        ("ill/sub-01_a well/sub-01_b well/sub-02_a", ("ill", "well"), 2, None),
        ("images/1 images/2 masks/1 masks/2", (), 2, None),
        ("mask/1 no_mask/1", ("mask", "no_mask"), 2, None),
        ("a a_mask b", (), 2, None),
    ],
)
def test_folders_as_classes_groups_and_splits(tmp_path, save, paths, classes, groups, splits):
    for path in paths.split():
        save(f"{path}.png")
    images = read(tmp_path)
    assert (images.classes, len(set(images.groups))) == (classes, groups)
    assert (images.splits is None) if splits is None else sorted(images.splits) == sorted(splits.split())
    assert read(tmp_path, labels=False).classes == ()


def test_an_image_outside_the_class_folders_is_named(tmp_path, save):
    for name in ("cat/1.png", "dog/1.png", "stray.png"):
        save(name)
    with pytest.raises(FruganError, match=r"stray\.png.*--no-labels"):
        read(tmp_path)
    assert len(read(tmp_path, labels=False)) == 3


def test_duplicates_join_their_groups(tmp_path, save, noise):
    twin = noise(8, 8)
    for name, pixels in [("case1/a.png", twin), ("case1/b.png", None), ("case2/a.bmp", twin), ("case3/a.png", None)]:
        save(name, pixels)
    images = read(tmp_path)
    assert images.groups.tolist() == [0, 0, 0, 1]
    assert images.survey.duplicates == (("case1/a.png", "case2/a.bmp"),)


@pytest.mark.parametrize(
    ("channels", "fit", "width"), [(3, "auto", 16), (1, "auto", 8), (1, "crop", 16), (3, "pad", 8)]
)
def test_a_square_stays_square(channels, fit, width):
    wide = np.zeros((1, 64, 128, channels), np.uint8)
    wide[:, 16:48, 48:80] = 255
    bright = read(wide, size=(32, 32), fit=fit).images[0, ..., 0] > 127
    assert (bright.any(0).sum(), bright.any(1).sum(), bright.sum()) == (width, width, width**2)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_fine_stripes_do_not_alias(dtype):
    stripes = np.tile(np.array([0, 200], dtype), (1, 90, 45))
    assert np.abs(read(stripes, size=(18, 18)).images.astype(int) - 100).max() <= 6


def test_the_size_can_be_chosen_from_the_data(tmp_path, save, noise):
    for index, shape in enumerate([(20, 30), (40, 60), (40, 60), (90, 30)]):
        save(f"{index}.png", noise(*shape))
    assert read(tmp_path).size == (40, 60)
    assert read(tmp_path, size=lambda typical, count: (typical[0] // count, typical[1] // count)).size == (10, 15)
    assert read(read(tmp_path), size=(8, 8)).images.shape == (4, 8, 8, 1)


def test_the_fingerprint_follows_content_and_not_place(tmp_path, save):
    for name in ("set/a/1.png", "set/a/2.png", "set/b/3.png"):
        save(name)
    before = read(tmp_path / "set").fingerprint()
    assert read(shutil.make_archive(tmp_path / "moved", "zip", tmp_path, "set")).fingerprint() == before
    (tmp_path / "set/a/2.png").rename(tmp_path / "set/b/2.png")
    relabelled = read(tmp_path / "set").fingerprint()
    save("set/b/3.png")
    assert len({before, relabelled, read(tmp_path / "set").fingerprint()}) == 3


def peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_follows_the_target_size(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", images=np.zeros((100, 512, 512), np.uint8))
    assert peak_memory(lambda: read(tmp_path / "a.npz", size=(16, 16))) < 4e6


def test_a_set_too_large_for_memory_is_mapped(monkeypatch, noise):
    pixels = noise(20, 8, 8, 3)
    monkeypatch.setattr(limits, "MEMORY_BYTES", 1000)
    half = read(pixels).take(range(10))
    assert isinstance(half.images, np.memmap)
    assert np.array_equal(half.images, pixels[:10])


@pytest.mark.parametrize("name", ["13000.png", "90000.png", "a.npy", "a.npz", "a.nii", "a.tif"])
def test_a_header_past_the_limits_is_refused_before_decoding(tmp_path, save, name):
    path = tmp_path / name
    if path.suffix == ".png":
        content = bytearray(save(name).read_bytes())
        content[16:24] = struct.pack(">II", int(path.stem), int(path.stem))
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        path.write_bytes(content)
    elif path.suffix == ".nii":
        header = nibabel.Nifti1Header()
        header.set_data_shape((3000, 3000, 3000))
        path.write_bytes(header.binaryblock + bytes(400))
    elif path.suffix == ".tif":
        tifffile.imwrite(path, np.zeros((8, 8), np.uint8), metadata=None)
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength"):
                file.pages[0].tags[tag].overwrite(50000)
    else:
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 1000, 1000)}
        with (tmp_path / "a.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
        with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
            archive.write(tmp_path / "a.npy", "images.npy")

    def refused():
        with pytest.raises(FruganError, match="past the limit"):
            read(path, size=(16, 16))

    assert peak_memory(refused) < 2e7


@pytest.mark.parametrize("limit", ["FILES", "IMAGES", "SET_BYTES", "FILE_BYTES"])
def test_limits_of_a_zip(tmp_path, save, monkeypatch, limit):
    for index in range(3):
        save(f"set/{index}.png")
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(FruganError, match="limit of"):
        read(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "set"))


@seeded
@given(
    st.lists(
        st.tuples(sizes, st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]), st.booleans()),
        min_size=1,
        max_size=4,
    ),
    sizes,
    st.sampled_from(["auto", "crop", "pad", "stretch"]),
)
def test_any_mix_of_pictures_is_read_alike_from_a_folder_and_a_zip(pictures, size, fit):
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "set")
        folder.mkdir()
        for index, (shape, mode, tiff) in enumerate(pictures):
            picture = Image.fromarray(generator.integers(0, 256, (*shape, 4), np.uint8))
            picture = picture.convert("L" if mode == "I;16" else "RGB" if mode == "P" else mode).convert(mode)
            picture.save(folder / f"{index}.{'tif' if tiff else 'png'}")
        images = read(folder, size=size, fit=fit)
        zipped = read(shutil.make_archive(folder, "zip", folder), size=size, fit=fit)
    assert images.images.shape[:3] == (len(pictures), *size)
    assert images.channels in (1, 3, 4)
    assert images.fingerprint() == zipped.fingerprint()


@seeded
@given(sizes, sizes, st.sampled_from(["crop", "pad", "stretch"]), st.sampled_from(["u2", "i2", "i4", "f2", "f4", "f8"]))
def test_resizing_keeps_the_type_and_invents_no_values(shape, size, fit, dtype):
    pixels = np.random.default_rng(0).choice([100, 3000], (2, *shape)).astype(dtype)
    images = read(pixels, size=size, fit=fit).images
    assert (images.shape, images.dtype) == ((2, *size, 1), dtype)
    assert 100 <= images.min() <= images.max() <= 3000


@settings(seeded, max_examples=300)
@given(
    st.sampled_from(["png", "jpg", "webp", "bmp", "tif", "npy", "npz", "nii", "nii.gz", "zip"]),
    st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=3),
    st.integers(0, 2000),
)
def test_a_damaged_file_is_read_or_refused_but_never_a_crash(suffix, changes, length):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"a.{suffix}")
        if suffix.startswith("nii"):
            nibabel.save(nibabel.Nifti1Image(pixels, np.eye(4)), path)
        elif suffix == "npy":
            np.save(path, pixels)
        elif suffix in ("npz", "zip"):
            with path.open("wb") as file:
                np.savez(file, images=pixels)
        else:
            Image.fromarray(pixels).save(path)
        content = bytearray(path.read_bytes())
        for position, value in changes:
            content[position % len(content)] = value
        path.write_bytes(content[:length])
        try:
            assert read(path, size=(8, 8)).size == (8, 8)
        except FruganError as error:
            assert path.name in str(error) or "images.npy" in str(error)


def test_the_bundled_set():
    images = read(bundled.fashion_mnist())
    assert images.images.shape == (1000, 28, 28, 1)
    assert np.bincount(images.labels).tolist() == [100] * 10
    assert images.classes[:2] == ("t-shirt", "trouser")


def test_sizes_and_shares_as_users_type_them():
    assert [parse_size(text) for text in ("64", "48x80", " 48 X 80 ")] == [(64, 64), (48, 80), (48, 80)]
    for text in ("", "0", "-4", "6.5", "8x", "8x8x3"):
        with pytest.raises(FruganError, match="HEIGHTxWIDTH"):
            parse_size(text)
    for settings_ in ({"holdout": 10}, {"subset": 0}, {"holdout": float("nan")}):
        with pytest.raises(FruganError, match="share"):
            DataConfig(**settings_)


NAMES = [first + last for first in ("ann", "bob", "cy") for last in ("lee", "ng", "roy", "sato", "diaz", "berg", "ali")]


@pytest.mark.parametrize(
    ("folders", "classes", "groups"),
    [
        (NAMES, 0, 21),
        ([f"{number:03}_{name}" for number, name in enumerate(NAMES)], 0, 21),
        ([str(number) for number in range(1, 31)], 0, 30),
        ([f"{('ill', 'well')[number % 2]}/{name}" for number, name in enumerate(NAMES)], 2, 21),
        ([f"{('train', 'test')[number < 3]}/{name}" for number, name in enumerate(NAMES)], 0, 21),
        (["patient_001", "ann", "bob"], 0, 3),
        (["patient_ann", "Patient Bob"], 0, 2),
        (["patient_scans", "control_scans"], 2, 4),
        (NAMES[:20], 20, 40),
        ([f"{split}/{name}" for split in ("train", "test") for name in NAMES], 21, 84),
        ([f"class_{number}" for number in range(21)], 21, 42),
        (list("abcdefghijklmnopqrstuvwxyz"), 26, 52),
    ],
)
def test_picture_folders_that_may_be_people_are_groups(tmp_path, save, folders, classes, groups):
    for folder in folders:
        save(f"{folder}/1.png")
        save(f"{folder}/2.png")
    images = read(tmp_path)
    assert (len(images.classes), len(set(images.groups))) == (classes, groups)
    assert read(tmp_path, labels=False).groups.tolist() == images.groups.tolist()


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        ({name: name.upper() for name in NAMES}, 42),
        ({name: name for name in ("10304", "10316")}, 4),
        ({name: name[:2] for name in NAMES}, 21),
        ({"patient_1": "ill", "patient_2": "well"}, 2),
    ],
)
def test_a_table_makes_classes_of_folders_that_look_like_subjects(tmp_path, save, labels, groups):
    for folder in labels:
        save(f"{folder}/1.png")
        save(f"{folder}/2.png")
    (tmp_path / "metadata.csv").write_text("\n".join(["file_name,label", *map(",".join, labels.items())]), "utf-8")
    assert set(read(tmp_path).classes) == set(labels.values())
    assert [len(set(read(tmp_path, labels=wanted).groups)) for wanted in (True, False)] == [groups, groups]


def test_a_link_to_nothing_is_named_without_an_error_number(tmp_path, save):
    save("a.png")
    (tmp_path / "b.png").symlink_to(tmp_path / "gone.png")
    assert read(tmp_path, skip_unreadable=True).survey.unreadable == {"b.png": os.strerror(errno.ENOENT)}


@pytest.mark.parametrize("name", ["OAS1_000{}_MR{}_mpr-1_anon", "ADNI_002_S_029{}_MR_MPRAGE_2006041{}_S13408"])
def test_a_cohorts_sessions_are_one_subject(tmp_path, save, name):
    for subject in range(3):
        for session in (1, 2):
            save(name.format(subject, session) + ".png")
    assert read(tmp_path).groups.tolist() == [0, 0, 1, 1, 2, 2]


def test_many_folders_are_classes_on_request(tmp_path, save):
    for name in NAMES:
        save(f"{name}/1.png")
    assert any("--data.folders classes" in note for note in read(tmp_path).notes)
    assert set(read(tmp_path, folders="classes").classes) == set(NAMES)
