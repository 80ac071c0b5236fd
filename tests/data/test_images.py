"""Image files as cameras, phones and scanners write them."""

import errno
import io
import struct
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import av
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from helpers import BOX, SIZE, distance
from job_samples import full_disk
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import nforest
from nforest.data import images
from nforest.data.decoders import pillow
from nforest.runtime.pixels import grey_bytes, without_hot_pixels

DEEP = np.random.default_rng(0).integers(0, 65536, (12, 16, 3)).astype(np.uint16)
DEEP[0, :4] = 65535
GREY, SHALLOW = DEEP[..., 0], (DEEP >> 8).astype(np.uint8)
PALETTE = np.random.default_rng(1).integers(0, 256, (3, 256)).astype(np.uint16)

TIFFS = {
    "planes": (DEEP.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, DEEP),
    "LZW": (DEEP, {"compression": "lzw", "byteorder": ">"}, DEEP),
    "tiles": (DEEP, {"tile": (16, 16), "bigtiff": True, "compression": "zlib"}, DEEP),
    "alpha": (np.dstack([DEEP, GREY]), {"photometric": "rgb"}, DEEP),
    "white is zero": (65535 - GREY, {"photometric": "miniswhite"}, GREY),
    "12 bits, white is zero": (4095 - GREY // 16, {"photometric": "miniswhite"}, GREY // 16),
    "floats": (GREY / np.float32(7), {}, GREY / np.float32(7)),
    "one bit": (GREY > 30000, {"photometric": "miniswhite"}, 255 * (GREY <= 30000)),
    "palette": (SHALLOW[..., 0], {"colormap": PALETTE * 257}, PALETTE.T[SHALLOW[..., 0]]),
    "inks": (
        np.dstack([255 - SHALLOW, 0 * SHALLOW[..., 0]]),
        {"photometric": "separated"},
        SHALLOW,
    ),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiff_layouts(folder, kind):
    stored, options, expected = TIFFS[kind]
    tifffile.imwrite("x.tif", stored, **options)
    assert_array_equal(nforest.read_image("x.tif"), expected)


WITHOUT_CODECS = """
import sys; sys.modules.update(imagecodecs=None, cv2=None, av=None)
import glob, numpy, nforest, PIL.Image
for name in glob.glob("*.tif"):
    PIL.Image.MAX_IMAGE_PIXELS = 80 if "large" in name else 10**8
    try:
        numpy.save(name, nforest.read_image(name, page=1))
    except ModuleNotFoundError as error:
        print(error)
"""


def test_compressed_tiff_without_the_extra(folder):
    cases, wide = dict(TIFFS), np.tile(DEEP, (3, 3, 1))[:, :41]
    cases["many tiles"] = wide, {"tile": (16, 32), "predictor": True}, wide
    cases["strips"] = wide, {"rowsperstrip": 5, "predictor": True, "byteorder": ">"}, wide
    reals = DEEP / np.float32(7)
    cases["colour floats"] = reals, {"predictor": True, "photometric": "rgb"}, reals
    cases["stack"] = DEEP.transpose(2, 0, 1), {"photometric": "minisblack"}, DEEP[..., 1]
    cases["deep stack"] = np.stack([DEEP // 2, DEEP]), {"photometric": "rgb"}, DEEP
    cases["predictor"] = GREY / np.float32(7), {"predictor": True}, GREY / np.float32(7)
    cases["big-endian"] = GREY, {"byteorder": ">"}, GREY
    cases["signed"] = GREY.astype(np.int16), {}, GREY.astype(np.int16)
    cases["8 bits, white is zero"] = (
        ~SHALLOW[..., 0],
        {"photometric": "miniswhite"},
        SHALLOW[..., 0],
    )
    for name, pixels in {"deep": DEEP, "grey": GREY, "rgb": SHALLOW, "large": SHALLOW}.items():
        for turns, orientation in enumerate((1, 6, 3, 8)):
            tags = {"extratags": [(274, "H", 1, orientation)]}
            cases[f"{name} {orientation}"] = np.rot90(pixels, turns), tags, pixels
    for kind, (stored, options, _) in cases.items():
        tifffile.imwrite(f"{kind}.tif", stored, **options | {"compression": "lzw"})
    flat = np.full((16, 16, 3), (200, 90, 30), np.uint8)
    tifffile.imwrite("jpeg.tif", flat, compression="jpeg")
    tifffile.imwrite("large jpeg.tif", flat, compression="jpeg")
    tifffile.imwrite("rare.tif", flat, compression="jpeg2000")
    digits = np.unpackbits(GREY.astype(">u2")[..., None].view(np.uint8), 2)[..., :12]
    tifffile.imwrite("packed.tif", np.packbits(digits.reshape(12, -1), 1))
    with tifffile.TiffFile("packed.tif", mode="r+b") as packed:
        for tag, value in {"ImageWidth": 16, "BitsPerSample": 12}.items():
            packed.pages[0].tags[tag].overwrite(value)
    done = subprocess.run([sys.executable, "-c", WITHOUT_CODECS], capture_output=True, text=True)
    assert "rare.tif cannot be read: this needs nforest's [photos] extra" in done.stdout
    for kind in cases:
        assert_array_equal(np.load(f"{kind}.tif.npy"), cases[kind][2], kind)
    assert_array_equal(np.load("packed.tif.npy"), GREY // 16)
    for kind in ("jpeg", "large jpeg"):
        assert np.abs(np.load(f"{kind}.tif.npy") - flat.astype(int)).max() <= 2


@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_a_scanners_black_and_white(folder, compression):
    Image.fromarray(GREY > 30000).save("x.tif", compression=compression)
    assert_array_equal(nforest.read_image("x.tif"), 255 * (GREY > 30000))


@pytest.mark.parametrize("name", ["x.gif", "x.png", "x.webp", "x.mpo"])
def test_an_animation_gives_its_first_frame(folder, name):
    first, second = (Image.new("RGB", (16, 16), (level,) * 3) for level in (40, 200))
    first.save(name, save_all=True, append_images=[second], lossless=True)
    assert (nforest.read_image(name) == 40).all()
    assert (nforest.read_image(name, page=1) == (40 if name == "x.mpo" else 200)).all()


def test_fits(folder):
    tags = {"SIMPLE": "T", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 16, "NAXIS2": 12}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in tags.items()) + "END"
    pixels = SHALLOW[::-1, :, 0].tobytes()
    Path("x.fits").write_bytes(header.ljust(2880).encode() + pixels.ljust(2880, b"\0"))
    assert_array_equal(nforest.read_image("x.fits"), SHALLOW[..., 0])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["x.tif", "x.png"])
def test_every_orientation_agrees_with_pillows(folder, name, orientation):
    picture = Image.fromarray(SHALLOW[..., 0])
    picture.getexif()[0x0112] = orientation
    picture.save(name, exif=picture.getexif())
    upright = nforest.read_image(name)
    assert_array_equal(upright, ImageOps.exif_transpose(picture))
    with images.open_photo(name) as photo:
        ((x, y),) = photo.upright_points(np.array([[5, 2]]))
        assert photo.size == upright.shape and upright[y, x] == SHALLOW[2, 5, 0]


@pytest.mark.parametrize("top", [4095, 65535])
def test_deep_ppm(folder, top):
    Path("x.ppm").write_bytes(b"P6 16 12 %d\n" % top + (DEEP // 16).astype(">u2").tobytes())
    assert_array_equal(nforest.read_image("x.ppm"), DEEP // 16)
    numbers = " ".join(map(str, DEEP.ravel() // 16))
    assert_array_equal(nforest.read_image(f"P3 16 12 {top}\n{numbers} # end".encode()), DEEP // 16)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_deep_png(channels):
    data = imagecodecs.png_encode(np.dstack([DEEP, ~GREY])[..., :channels].copy())
    assert_array_equal(nforest.read_image(data), GREY if channels == 2 else DEEP)
    with pytest.raises(OSError, match="unreadable"):
        nforest.read_image(data[:-200])


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_colour_jpeg_2000_keeps_its_bits(bits):
    pixels = SHALLOW if bits == 8 else DEEP >> (16 - bits)
    data = imagecodecs.jpeg2k_encode(pixels, reversible=True, bitspersample=bits)
    assert_array_equal(nforest.read_image(data), pixels)
    with pytest.raises(OSError, match="unreadable"):
        nforest.read_image(data[:-200])


class Upload:
    """A stream that can only be read."""

    def __init__(self, data):
        self.read = io.BytesIO(data).read


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO, Upload])
def test_bytes_and_file_objects_read_as_their_file_does(mixed, wrap):
    turned = Image.fromarray(SHALLOW)
    turned.getexif()[0x0112] = 6
    for suffix in ("jpg", "png", "webp", "tif", "bmp", "ppm", "jp2", "tga"):
        turned.save(f"mixed/turned.{suffix}", exif=turned.getexif())
    for path in set(Path("mixed").iterdir()) - {Path("mixed/notes.txt")}:
        assert_array_equal(nforest.read_image(wrap(path.read_bytes())), nforest.read_image(path))
    for damaged in (b"", b"no photo", Path("mixed/a.jfif").read_bytes()[:900]):
        with pytest.raises(OSError, match="the image in memory is unreadable"):
            nforest.read_image(wrap(damaged))
    tifffile.imwrite(stack := io.BytesIO(), DEEP.transpose(2, 0, 1), photometric="minisblack")
    assert_array_equal(nforest.read_image(wrap(stack.getvalue()), page=2), DEEP[..., 2])
    with pytest.raises(ValueError, match="has 3 pages"):
        nforest.read_image(wrap(stack.getvalue()))


def test_a_file_object_stays_open_and_may_stand_anywhere(folder):
    with open("x.png", "w+b") as file:
        Image.fromarray(SHALLOW).save(file)
        assert_array_equal(nforest.read_image(file), SHALLOW)
        second = file.tell()
        Image.fromarray(~SHALLOW).save(file)
        file.seek(second)
        assert_array_equal(nforest.read_image(file), ~SHALLOW)
    with open("x.png") as text, pytest.raises(TypeError, match="opened with 'rb'"):
        nforest.read_image(text)


def test_a_raw_file_with_no_name_does_not_give_its_preview():
    with tifffile.TiffWriter(raw := io.BytesIO()) as tiff:
        tiff.write(SHALLOW[::4, ::4], subifds=1, subfiletype=1)
        tiff.write(GREY, photometric="cfa")
    with pytest.raises(OSError, match="of a type that nforest does not read"):
        nforest.read_image(raw)


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.tif", "x.bmp", "x.webp"])
def test_a_picture_that_does_not_fit_on_the_disk_is_an_error(folder, name):
    images.write_image(name, SHALLOW)
    whole = Path(name).read_bytes()
    with pytest.raises(OSError) as raised, full_disk(len(whole) - 1):
        images.write_image(name, SHALLOW)
    assert raised.value.errno == errno.EFBIG and Path(name).read_bytes() == whole


def test_a_stack_needs_a_page_and_a_preview_is_none(folder):
    tifffile.imwrite("stack.tif", DEEP.transpose(2, 0, 1), photometric="minisblack")
    with pytest.raises(ValueError, match="has 3 pages.*--page"):
        nforest.read_image("stack.tif")
    assert_array_equal(nforest.read_image("stack.tif", page=2), DEEP[..., 2])
    tifffile.imwrite("long.tif", DEEP.transpose(2, 0, 1), imagej=True, truncate=True)
    assert_array_equal(nforest.read_image("long.tif", page=2), DEEP[..., 2])
    with tifffile.TiffWriter("scan.tif") as tiff:
        tiff.write(GREY)
        tiff.write(GREY[::2, ::2], subfiletype=1)
        tiff.write(SHALLOW[::4, ::4])
    assert_array_equal(nforest.read_image("scan.tif"), GREY)


@pytest.mark.parametrize("shrink", [1, 3])
def test_hot_pixels_change_nothing(model, face, shrink):
    dim = grey_bytes(face)[::shrink, ::shrink].astype(np.uint16) * 3
    hot, box = dim.copy(), BOX / shrink
    for x, y, value in np.array([[260, 230, 65535], [210, 195, 30000], [300, 280, 9000]]):
        hot[y // shrink, x // shrink] = value
    hot[60:62, 70:72] = 65535
    gap = distance(model.predict(hot, box).points, model.predict(dim, box).points)
    assert gap < 0.005 * SIZE / shrink
    assert abs(nforest.draw(hot, np.empty((0, 1, 2))).mean() - dim.mean() * 255 / 1023) < 0.5


def test_a_small_bright_marker_is_no_hot_pixel():
    y, x = np.mgrid[:200, :200]
    spot = 20 + 4000 * np.exp(-((x - 90) ** 2 + (y - 70) ** 2) / 8)
    assert without_hot_pixels(spot.copy()).max() == 4020


def write_dicom(path, pixels, kind="MONOCHROME1", **tags):
    record = pydicom.Dataset()
    record.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    record.set_pixel_data(pixels, kind, 12)
    record.update(tags)
    record.save_as(path, enforce_file_format=True)


def test_dicom_frames_and_spacing(folder):
    write_dicom("cine", 4095 - DEEP.transpose(2, 0, 1) // 16, ImagerPixelSpacing=[0.5, 0.5])
    assert_array_equal(nforest.read_image("cine", page=1), DEEP[..., 1] // 16)
    write_dicom("oblong.dcm", GREY // 16, PixelSpacing=[0.5, 0.2])
    Path("x.csv").write_text("image,X1,Y1,X2,Y2\ncine,1,2,3,4\noblong.dcm,1,2,3,4\n")
    assert [sample.scale for sample in nforest.read_dataset("x.csv")] == [0.5, None]


def box(kind, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + kind + b"".join(parts)


def heic(pixels):
    """One HEVC picture, in the fewest boxes that make a HEIC file."""
    with av.open(film := io.BytesIO(), "w", format="mp4") as container:
        # With B-frames, x265 leaves a lone frame's decoding time uninitialised.
        options = {"x265-params": "log-level=none:qp=8:bframes=0"}
        stream = container.add_stream("libx265", 1, options=options)
        stream.height, stream.width = pixels.shape[:2]
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")) + stream.encode())
    with av.open(io.BytesIO(film.getvalue())) as container:
        settings, coded = (
            container.streams[0].codec_context.extradata,
            bytes(next(container.demux())),
        )
    start, plain = box(b"ftyp", b"heic", bytes(4), b"mif1heic") + box(b"mdat", coded), bytes(4)
    size = box(b"ispe", plain, struct.pack(">II", *pixels.shape[1::-1]))
    links = box(b"ipma", plain, struct.pack(">IHBBB", 1, 1, 2, 0x81, 2))
    return start + box(
        b"meta",
        plain,
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", plain, b"\0\1"),
        box(b"iloc", plain, struct.pack(">BBHHHHII", 0x44, 0, 1, 1, 0, 1, 32, len(coded))),
        box(b"iinf", plain, b"\0\1", box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
        box(b"iprp", box(b"ipco", box(b"hvcC", settings), size), links),
    )


@pytest.fixture
def mixed(folder, face):
    """A folder with one small face in seven files, and a note."""
    small = np.array(Image.fromarray(face).reduce(3).crop((0, 0, 160, 160)))
    Path("mixed").mkdir()
    for name, kind in {"a.jfif": "JPEG", "b.gif": "GIF", "c.avif": "AVIF", "d": "PNG"}.items():
        Image.fromarray(small).save(f"mixed/{name}", kind, quality=95)
    Path("mixed/e.HEIC").write_bytes(heic(small))
    Path("mixed/f.jpg").write_bytes(Path("mixed/e.HEIC").read_bytes())
    grey = 4095 - 16 * grey_bytes(small).astype(np.uint16)
    write_dicom("mixed/g.dcm", grey, PixelSpacing=[0.2, 0.2])
    Path("mixed/notes.txt").write_text("seven photos")
    return small


def test_a_folder_of_many_types(mixed, cli, shipped):
    status, _, err = cli(
        "predict", "mixed", "--box", *BOX / 3, "--model", "face68", "--output", "out.csv"
    )
    found = nforest.read_dataset("out.csv")
    assert status == 0 and "not a photo in mixed: 1 .txt" in err
    assert [sample.scale for sample in found] == [None] * 6 + [0.2]
    expected = shipped.predict(mixed, BOX / 3).points
    assert max(distance(sample.points, expected) for sample in found) < 0.5


def test_types_that_cannot_be_read_are_listed(mixed, cli, monkeypatch):
    for module in ("pi_heif", "pydicom"):
        monkeypatch.setitem(sys.modules, module, None)
    Path("mixed/h.CR2").write_bytes(b"II*\0")
    status, out, err = cli("predict", "mixed", "--box", *BOX / 3)
    assert status == 1 and out.count("1 found") == 4 and err.count("[photos] extra") == 3
    assert "h.CR2 is of a type that nforest does not read" in err


def test_pillows_limit_is_neither_changed_nor_felt(folder, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS == 1024**3 // 12
    names = [f"x.{suffix}" for suffix in ("png", "tif", "bmp", "webp")]
    for name in names:
        Image.fromarray(SHALLOW).save(name, lossless=True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 80)
    monkeypatch.setattr(pillow, "_BAND", 80)
    with warnings.catch_warnings(action="error"):
        for name in names:
            assert_array_equal(nforest.read_image(name), SHALLOW)
    assert Image.MAX_IMAGE_PIXELS == 80


def claims_to_be(side):
    """A PNG file whose header gives this size."""
    Image.fromarray(SHALLOW).save(file := io.BytesIO(), "PNG")
    data = file.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    Path("huge.png").write_bytes(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])


def test_photos_too_large_for_the_limit_or_the_job(folder, monkeypatch):
    claims_to_be(30_000)
    with pytest.raises(ValueError, match="over 500,000,000 pixels"):
        nforest.read_image("huge.png")
    claims_to_be(20_000)
    monkeypatch.setattr(images, "available_bytes", lambda: 2e9)
    with pytest.raises(OSError, match=r"does not fit in memory \(400 megapixels"):
        nforest.read_image("huge.png")


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
def test_a_failed_allocation_is_one_line_and_the_batch_goes_on(folder):
    claims_to_be(20_000)
    command = f"ulimit -v 1400000; {sys.executable} -m nforest predict huge.png a.jpg "
    command += "--box 9 9 70 70 --backend numpy"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert "huge.png does not fit in memory" in done.stderr and "Traceback" not in done.stderr
    assert done.returncode == 1 and "a.jpg: 1 found" in done.stdout


def test_a_box_millions_of_pixels_wide(folder, cli):
    status, _, err = cli("predict", "a.jpg", "--box", 0, 0, 4e6, 4e6, "--draw", "out")
    assert status == 1 and "far larger than the 100 x 80 image" in err
    Path("x.csv").write_text("image,X1,Y1,X2,Y2,xmin,ymin,xmax,ymax\na.jpg,1,2,4e6,4,0,0,4e6,4e6\n")
    status, out, _ = cli("check", "x.csv")
    assert status == 1 and "line 2: box 0 (0, 0, 4e+06, 4e+06) is far larger" in out
