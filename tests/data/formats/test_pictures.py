import struct
import zlib

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from frugan.data import Intensity, read, write
from frugan.errors import FruganError


def test_a_16_bit_ramp_stays_increasing_and_is_written_with_its_depth(save, tmp_path):
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    path = save("ramp.png", ramp)
    assert np.array_equal(read(path).images[0, ..., 0], ramp)
    small = read(path, size=(32, 32))
    assert (np.diff(small.images.ravel().astype(int)) > 0).all()
    window = Intensity.fit(small)
    samples = window.to_source(window.to_unit(torch.from_numpy(small.images)))
    write([(samples, None)], tmp_path / "out", count=1)
    with Image.open(tmp_path / "out/000000.png") as written:
        assert written.mode == "I;16"
        assert len(np.unique(written)) == 1024


@pytest.mark.parametrize(("colour_type", "channels"), [(2, 3), (6, 4), (4, 2)])
def test_16_bit_colour_png_keeps_both_bytes(tmp_path, noise, colour_type, channels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    pixels = noise(5, 7, channels, high=4096, dtype=np.uint16)
    if channels != 3:
        pixels[..., -1] = 65535
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 7, 5, 16, colour_type, 0, 0, 0))
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b""))
    assert np.array_equal(read(tmp_path).images[0], pixels[..., : 1 if channels == 2 else 3])


def test_nine_colour_files_and_a_grey_one_in_three_sizes_are_ten_colour_images(save, noise, tmp_path):
    for index in range(9):
        save(f"{index}.png", noise(*[(20, 20), (30, 45), (64, 40)][index % 3], 3))
    save("9.png", np.full((20, 20), 77, np.uint8))
    images = read(tmp_path, size=(16, 16)).images
    assert images.shape == (10, 16, 16, 3)
    assert (images[9] == 77).all()


@pytest.mark.parametrize("size", [None, (7, 7), (40, 24)])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_colour_under_zero_alpha_never_shows(save, noise, size, suffix):
    clean = np.zeros((16, 16, 4), np.uint8)
    clean[4:12, 4:12] = (200, 0, 0, 255)
    junk = np.where(clean[..., 3:] == 0, noise(16, 16, 4) * np.array([1, 1, 1, 0], np.uint8), clean)
    images = read(save(f"junk{suffix}", junk), size=size).images
    assert np.array_equal(images, read(save(f"clean{suffix}", clean), size=size).images)
    assert images.shape[3] == 4
    assert (images[..., 1:3] == 0).all()
    assert (images[..., 0][images[..., 3] > 0] >= 199).all()


def test_opaque_alpha_is_dropped_and_rare_transparency_is_laid_on_white(save, noise, tmp_path):
    colour = noise(8, 8, 3)
    for name in "ab":
        save(f"{name}.png", Image.fromarray(colour).convert("RGBA"))
    assert np.array_equal(read(tmp_path).images[0], colour)
    save("c.png", np.dstack([colour, np.zeros((8, 8), np.uint8)]))
    assert np.array_equal(read(tmp_path).images[1:], [colour, np.full((8, 8, 3), 255)])


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".gif", ".tif"])
def test_a_reversed_palette_equals_its_grey_twin(save, noise, suffix):
    grey = noise(12, 12)
    indexed = Image.frombytes("P", (12, 12), (255 - grey).tobytes())
    indexed.putpalette([255 - index for index in range(256) for _ in range(3)])
    assert np.array_equal(read(save(f"a{suffix}", indexed)).images, grey[None, ..., None])


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_red_cmyk_is_red(save, suffix):
    images = read(save(f"a{suffix}", Image.new("CMYK", (16, 16), (0, 255, 255, 0)))).images
    assert np.abs(images.astype(int) - (255, 0, 0)).max() <= 2


@pytest.mark.parametrize(
    "options",
    [
        {"format": "PNG"},
        {"format": "JPEG", "quality": 100},
        {"format": "WEBP", "lossless": True},
        {"format": "TIFF"},
        {"format": "TIFF", "compression": "tiff_lzw"},
    ],
    ids=str,
)
def test_the_eight_exif_orientations_give_one_array(save, noise, tmp_path, options):
    upright = noise(2, 3).repeat(8, 0).repeat(8, 1)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [upright.T, np.rot90(upright), upright[::-1, ::-1].T, np.rot90(upright, -1)]
    for orientation, pixels in enumerate(stored, 1):
        exif = Image.Exif()
        exif[274] = orientation
        path = save(f"{orientation}.{options['format']}", np.ascontiguousarray(pixels), exif=exif, **options)
        assert read(path).size == (16, 24)
    assert (read(tmp_path).images == upright[..., None]).all()


def test_8_bit_images_among_12_bit_ones_keep_their_brightness(save, tmp_path):
    save("a.png", np.full((8, 8), 4000, np.uint16))
    save("b.png", np.full((8, 8), 255, np.uint8))
    assert read(tmp_path).images[:, 0, 0, 0].tolist() == [4000, 4095]
    tifffile.imwrite(tmp_path / "c.tif", np.zeros((8, 8), np.float32))
    with pytest.raises(FruganError, match=r"b\.png is 8-bit and c\.tif is float32"):
        read(tmp_path)


def test_a_big_jpeg_decoded_at_reduced_scale_matches_a_full_decode(save, noise):
    photo = Image.fromarray(noise(12, 16, 3)).resize((1600, 1200), Image.Resampling.BICUBIC)
    path = save("a.jpg", photo, quality=95)
    expected = np.asarray(photo.resize((32, 32), Image.Resampling.BICUBIC, (200, 0, 1400, 1200)))
    assert np.abs(read(path, size=(32, 32)).images[0].astype(int) - expected).mean() < 1.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"byteorder": ">"}, {"metadata": None}], ids=str)
def test_a_tiff_stack_is_its_pages_in_one_group(tmp_path, noise, dtype, options):
    stack = noise(5, 9, 11, high=30000).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    images = read(tmp_path)
    assert images.images.dtype == dtype
    assert np.array_equal(images.images[..., 0], stack)
    assert set(images.groups) == {0}


def test_tiff_layouts(tmp_path, noise, save):
    deep = noise(2, 3, 9, 11, high=60000, dtype=np.uint16)
    tifffile.imwrite(tmp_path / "planar.tif", deep, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "hyperstack.tif", deep, imagej=True, metadata={"axes": "ZCYX"})
    tifffile.imwrite(tmp_path / "ome.tif", deep.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"})
    for name in ("planar", "hyperstack", "ome"):
        assert np.array_equal(read(tmp_path / f"{name}.tif").images, np.moveaxis(deep, 1, 3))
    grey = deep[0]
    tifffile.imwrite(tmp_path / "white.tif", 65535 - grey, photometric="miniswhite")
    save("lzw.tif", grey[0], compression="tiff_lzw", save_all=True, append_images=list(map(Image.fromarray, grey[1:])))
    for page in grey:
        tifffile.imwrite(tmp_path / "appended.tif", page, append=True)
    tifffile.imwrite(tmp_path / "appended.tif", noise(4, 4, 3), append=True, subfiletype=1)
    for name in ("white", "lzw", "appended"):
        assert np.array_equal(read(tmp_path / f"{name}.tif").images[..., 0], grey)


def test_a_cut_tiff_stack_is_not_read_as_a_shorter_one(tmp_path, noise):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(6, 32, 32), compression="zlib", metadata=None)
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(FruganError, match=r"a\.tif: it is cut short"):
        read(path)
