"""DecodeImage against Pillow."""

import itertools
import struct
import zlib

import h5py
import numpy as np
import pytest
from image_support import by_pillow, dataset_of, difference, encoded, loaded, opened, picture
from PIL import Image, ImageOps
from support import assert_same

import batchmill as bm

DECODE = bm.DecodeImage("image")
MODES = ["RGB", "L", "RGBA", "unchanged"]


def kinds_of_file():
    rgb, rgba = Image.fromarray(picture(37, 53)), Image.fromarray(picture(37, 53, channels=4))
    deep = Image.fromarray(picture(37, 53, channels=2).view(np.uint16)[..., 0])
    return {
        "4:2:0": encoded(rgb),
        "4:2:2": encoded(rgb, subsampling=1),
        "4:4:4": encoded(rgb, subsampling=0),
        "progressive": encoded(rgb, progressive=True),
        "restarts": encoded(rgb, restart_marker_blocks=2),
        "RGB in a JPEG": encoded(rgb, keep_rgb=True),
        "grey JPEG": encoded(rgb.convert("L")),
        "CMYK": encoded(Image.frombytes("CMYK", rgba.size, rgba.tobytes())),
        "PNG": encoded(rgb, "PNG"),
        "PNG with alpha": encoded(rgba, "PNG"),
        "PNG with a clear colour": encoded(rgb, "PNG", transparency=rgb.getpixel((3, 3))),
        "grey PNG": encoded(rgb.convert("L"), "PNG"),
        "a clear grey": encoded(rgb.convert("L"), "PNG", transparency=100),
        "grey and alpha": encoded(rgba.convert("LA"), "PNG"),
        "1 bit": encoded(rgb.convert("1"), "PNG"),
        "16 bits": encoded(deep, "PNG"),
        "palette": encoded(rgb.quantize(200), "PNG", transparency=3),
        "palette of 4 bits": encoded(rgb.quantize(13), "PNG", bits=4),
        "palette of 1 bit": encoded(rgb.quantize(2), "PNG", bits=1),
        "WebP": encoded(rgb, "WEBP"),
        "WebP with alpha": encoded(rgba, "WEBP"),
        "lossless WebP": encoded(rgba, "WEBP", lossless=True),
        "animated WebP": encoded(rgba, "WEBP", save_all=True, append_images=[rgba.rotate(90)]),
    }


KINDS = kinds_of_file()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file_gives_pillows_pixels(kind):
    for mode in MODES:
        found = loaded([KINDS[kind]], bm.DecodeImage("image", mode))
        assert_same(found[0], by_pillow(opened(KINDS[kind]), mode))


def test_public_images_decode_and_resize_as_in_pillow(corpus):
    paths = [p for p in (corpus / "images").iterdir() if p.suffix in {".jpg", ".png", ".webp"}]
    assert len(paths) >= 18
    for path in paths:
        data = path.read_bytes()
        for mode in MODES:
            found = loaded([data], bm.DecodeImage("image", mode))[0]
            assert_same(found, by_pillow(opened(data), mode))
        for mode, size in itertools.product(MODES[:3], [(224, 224), (7, 12)]):
            found = loaded([data], bm.DecodeImage("image", mode), bm.Resize("image", size))[0]
            image = Image.fromarray(by_pillow(opened(data), mode).squeeze())
            expected = by_pillow(image.resize(size[::-1], Image.Resampling.BILINEAR), mode)
            assert difference(found, expected).mean() < 0.5, (path.name, mode)


def test_public_rows_of_signed_bytes_decode(corpus):
    for name in ["sleap-minimal.pkg.slp", "sleap-fixed-width.pkg.slp"]:
        with h5py.File(corpus / "images" / name) as file:
            expected = by_pillow(opened(file["video0/video"][0].tobytes()), "L")
        ds = bm.open(corpus / "images" / name, ["video0/video"])
        found = loaded(ds, bm.DecodeImage("video0/video", "L"), field="video0/video")
        assert_same(found[0], expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_turns_an_image_only_when_asked(kind):
    for orientation in range(10):
        exif = Image.Exif()
        exif[0x10F], exif[0x112] = "a camera", orientation
        exif.endian = "<>"[orientation % 2]
        data = encoded(picture(20, 31), kind, exif=exif)
        assert_same(loaded([data], DECODE)[0], by_pillow(opened(data)))
        upright = by_pillow(ImageOps.exif_transpose(opened(data)))
        assert_same(loaded([data], bm.DecodeImage("image", exif=True))[0], upright)


def padded(files):
    longest = max(map(len, files)) + 9
    return np.array([list(data.ljust(longest, b"\0")) for data in files], np.uint8)


STORES = {
    "ragged": lambda files: {
        "data": np.array([*(np.frombuffer(data, np.uint8) for data in files), None], object)[:-1],
        "dtype": h5py.vlen_dtype(np.uint8),
    },
    "padded": lambda files: {"data": padded(files)},
    "fixed strings": lambda files: {"data": np.array(files)},
    "opaque": lambda files: {"data": padded(files).view(f"V{padded(files).shape[1]}")[:, 0]},
}


@pytest.mark.parametrize("store", STORES)
def test_bytes_decode_however_they_are_stored_and_in_windows(tmp_path, store):
    kinds = ["JPEG", "PNG", "WEBP"] * 4
    files = [encoded(picture(16, 24, seed), kind) for seed, kind in enumerate(kinds)]
    assert any(data.endswith(b"\0") for data in files)
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file.create_dataset("image", **STORES[store](files))
    ds = bm.open(tmp_path / "frames.h5")
    expected = np.stack([by_pillow(opened(data)) for data in files])
    assert_same(loaded(ds, DECODE), expected)
    neighbours = (np.arange(12)[:, None] + [-1, 0, 2]).clip(0, 11)
    assert_same(loaded(ds.windows({"image": [-1, 0, 2]}), DECODE), expected[neighbours])


def test_binary_strings_of_an_arrow_table_decode():
    import pyarrow as pa

    files = [encoded(picture(16, 24, seed)) for seed in range(3)]
    found = loaded(bm.from_arrow(pa.table({"image": files})), DECODE)
    assert_same(found, np.stack([by_pillow(opened(data)) for data in files]))


@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"subsampling": 1}, {"restart_marker_rows": 1}, {"progressive": True}],
)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_crop_that_is_decoded_alone_has_the_pixels_of_the_whole(options, mode):
    data = encoded(picture(70, 90), quality=90, **options)
    whole = bm.from_arrays({"image": np.stack([by_pillow(opened(data), mode)] * 150)})
    for crop in [
        bm.RandomCrop("image", (1, 1)),
        bm.RandomCrop("image", (33, 17), 5, padding_mode="reflect"),
        bm.RandomResizedCrop("image", 24, scale=(0.01, 1)),
        bm.CenterCrop("image", (38, 26)),
    ]:
        assert_same(loaded([data] * 150, bm.DecodeImage("image", mode), crop), loaded(whole, crop))


def test_images_of_unequal_size_ask_for_a_resize():
    files = [encoded(picture(20, 30)), encoded(picture(20, 30)), encoded(picture(30, 20))]
    with pytest.raises(ValueError, match=r"row 2: .* unequal size: .*\(30, 20, 3\).*Resize"):
        loaded(files, DECODE)
    with pytest.raises(ValueError, match=r"row 2: .*becomes uint8 \(15, 10, 3\).*\(10, 15, 3\)"):
        loaded(files, DECODE, bm.Resize("image", 10))
    with pytest.raises(ValueError, match=r"row 1: RandomCrop.*only 8 by 8"):
        loaded([files[0], encoded(picture(8, 8))], DECODE, bm.RandomCrop("image", 16))
    with pytest.raises(ValueError, match=r"row 1: .*unequal channels.*mode='RGB'"):
        loaded([KINDS["PNG"], KINDS["grey PNG"]], bm.DecodeImage("image", "unchanged"))


def with_size(data, height, width):
    """A PNG or a JPEG whose header claims that size."""
    if data.startswith(b"\x89PNG"):
        header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
        return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


JPEG, PNG = KINDS["4:2:0"], KINDS["PNG"]
BAD = {
    "JPEG is truncated": JPEG[:-200],
    "PEG is truncated": KINDS["progressive"][:-2],
    "the JPEG": JPEG[:-200] + bytes(4000),
    "premature end": JPEG[:-300] + JPEG[-2:],
    "extraneous bytes": JPEG[:-2] + JPEG[-300:],
    "PNG is truncated": PNG[:-200],
    "PNG does not decode": PNG[:500] + bytes(8) + PNG[508:],
    "WebP is truncated": KINDS["WebP"][:-100],
    "claims 60000 by 50000 pixels": with_size(JPEG, 60000, 50000),
    "claims 100000 by 90000 pixels": with_size(PNG, 100000, 90000),
    "claims more pixels": with_size(PNG, 2 * 10**9, 2 * 10**9),
    "found a GIF": encoded(picture(37, 53), "GIF"),
    "found HTML": b"<html>Not found</html>",
    "found no bytes": b"",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_image_fails_its_own_batch_with_its_file_and_row(tmp_path, cause):
    for name, files in {"a.h5": [JPEG, PNG], "b.h5": [BAD[cause], PNG]}.items():
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("image", **STORES["ragged"](files))
    batches = iter(bm.Loader(bm.open(tmp_path), 2, transforms=[DECODE]))
    assert len(next(batches)["image"]) == 2
    where = r"b\.h5: image: row 0 \(row 2 of the dataset\): "
    with pytest.raises(bm.FormatError, match=f"{where}.*{cause}"):
        next(batches)
    # As the first row, it does not keep the others from loading.
    ds = bm.open(tmp_path / "b.h5")
    assert len(next(iter(bm.Loader(ds, batching=[[1]], transforms=[DECODE])))["image"]) == 1
    (problem,) = bm.check(tmp_path).problems
    assert (problem.file, problem.field, problem.row) == (str(tmp_path / "b.h5"), "image", 0)
    assert cause in problem.message


def test_a_truncated_jpeg_is_refused_though_the_crop_ends_above_the_cut():
    data = encoded(picture(200, 40))
    with pytest.raises(bm.FormatError, match="truncated"):
        loaded([data[:-100]], DECODE, bm.CenterCrop("image", 8))


def test_stray_bytes_that_change_no_pixel_are_passed_over():
    tables = JPEG.index(b"\xff\xdb")
    for data in [
        JPEG + b"a trailer",
        JPEG[:-2] + b"a few stray ones" + JPEG[-2:],
        JPEG[:-2] + bytes(500) + JPEG[-2:],
        JPEG[:tables] + b"between the markers of its header" + JPEG[tables:],
    ]:
        assert_same(loaded([data], DECODE)[0], by_pillow(opened(JPEG)))


def test_max_pixels_is_the_most_that_is_allowed():
    assert loaded([JPEG], bm.DecodeImage("image", max_pixels=37 * 53)).shape == (1, 37, 53, 3)
    with pytest.raises(bm.FormatError, match="more than max_pixels=1960"):
        loaded([JPEG], bm.DecodeImage("image", max_pixels=37 * 53 - 1))


def test_what_is_no_encoded_image_is_refused_at_once():
    pixels = bm.from_arrays({"image": picture(8, 8)[None]})
    with pytest.raises(TypeError, match="expected the bytes of encoded images"):
        bm.Loader(pixels, 1, transforms=[DECODE])
    with pytest.raises(ValueError, match="for mode, found 'BGR'"):
        bm.DecodeImage("image", "BGR")


def test_statistics_are_taken_of_decoded_images():
    files = [encoded(picture(20 + seed, 30, seed)) for seed in range(5)]
    steps = [DECODE, bm.CenterCrop("image", 16)]
    found = dataset_of(files).statistics("image", steps, per="channel")
    np.testing.assert_allclose(found["mean"], loaded(files, *steps).mean(axis=(0, 1, 2)))


def test_an_empty_dataset_has_no_batches():
    assert list(bm.Loader(dataset_of([JPEG]).take([]), 2, transforms=[DECODE])) == []


def test_errors_lead_to_the_bytes_and_to_decoding():
    row = [np.frombuffer(encoded(Image.new("RGB", (8, 8))), np.uint8)]
    with pytest.raises(KeyError, match="did you mean 'image/bytes'"):
        loaded(bm.from_arrays({"imagery": [1], "image/bytes": row}), DECODE)
    with pytest.raises(TypeError, match="DecodeImage first"):
        loaded(bm.from_arrays({"image": row}), bm.Resize("image", 4))


def test_the_command_shows_only_the_start_of_an_image_in_a_string(tmp_path, command):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["image"] = np.array([encoded(Image.new("RGB", (8, 8)))])
    assert command("head", tmp_path / "a.h5").split("\n")[1] == "[255 216 255 224 0 16 74 70 ...]"
