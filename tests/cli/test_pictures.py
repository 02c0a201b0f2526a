"""Pictures on the command line. transformers gave the logits, and Pillow writes the files."""

import io
import json
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from models import edit_json
from PIL import Image, ImageOps
from program import LLAMA, VISION, host, refusal

ANSWERS = json.loads((VISION / "answers.json").read_text())
FOLDER = ["-model", VISION]
GGUF = ["-model", VISION / "model.gguf", "-mmproj", VISION / "mmproj-model.gguf"]
CONTAINERS = pytest.mark.parametrize("model", [FOLDER, GGUF], ids=["folder", "gguf"])
WIDE = Image.open(VISION / "wide.png")
ORIENTATION = 0x0112


def picture_flags(case):
    return [word for name in case.split("+") for word in ("-image", VISION / f"{name}.png")]


@pytest.fixture
def logits(tmp_path):
    def compute(case, *flags):
        host("logits", "-ids", ANSWERS[case]["ids"], "-o", tmp_path / "logits.npy", *flags)
        return np.load(tmp_path / "logits.npy")

    return compute


@pytest.fixture
def is_seen_as(logits, tmp_path):
    """Whether a file gives the logits of a plain PNG of some pixels, in the shape of WIDE."""

    def compare(file, pixels):
        (tmp_path / "given").write_bytes(file)
        pixels.convert("RGB").save(tmp_path / "plain.png", exif=b"")
        given, plain = (
            logits("wide", *FOLDER, "-image", tmp_path / name) for name in ("given", "plain.png")
        )
        return np.array_equal(given, plain)

    return compare


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def opened(file):
    return Image.open(io.BytesIO(file))


@CONTAINERS
@pytest.mark.parametrize("case", ANSWERS)
def test_logits_match_transformers(logits, model, case):
    expected = np.load(VISION / f"{case}.npy")
    found = logits(case, *model, "-f32", *picture_flags(case))[-len(expected) :]
    assert np.abs(found - expected).max() < 1e-3 * expected.std()


@CONTAINERS
@pytest.mark.parametrize("case", ANSWERS)
def test_a_prompt_is_what_the_processor_makes(model, case):
    flags = [*model, "-f32", "-n", 8, "-temp", 0, "-json", *picture_flags(case)]
    result = host("run", *flags, "What is it?").json
    assert result["prompt_tokens"] == len(ANSWERS[case]["ids"].split(","))
    assert result["content"] == ANSWERS[case]["reply"]


def test_threads_and_chunks_change_no_bit(logits):
    flags = ["tall+wide", *FOLDER, "-q8", *picture_flags("tall+wide")]
    assert np.array_equal(logits(*flags, "-threads", 1), logits(*flags, "-threads", 3, "-chunk", 3))


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *[(mode, "PNG", {}) for mode in ("P", "L", "1")],
        *[(mode, "JPEG", {}) for mode in ("RGB", "L", "CMYK")],
        ("RGB", "JPEG", {"progressive": True, "subsampling": 0}),
        ("RGB", "WEBP", {"lossless": True}),
        ("RGB", "WEBP", {"quality": 80}),
        ("RGB", "WEBP", {"save_all": True, "append_images": [ImageOps.flip(WIDE)]}),
    ],
)
def test_a_file_is_decoded_as_pillow_does(is_seen_as, mode, kind, options):
    file = saved(WIDE.convert(mode), kind, **options)
    assert is_seen_as(file, opened(file))
    assert not is_seen_as(file, ImageOps.mirror(opened(file)))


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_what_is_transparent_shows_white(is_seen_as, kind):
    picture = WIDE.copy()
    picture.putalpha(Image.linear_gradient("L").resize(WIDE.size))
    white = Image.new("RGBA", WIDE.size, "white")
    assert is_seen_as(saved(picture, kind, lossless=True), Image.alpha_composite(white, picture))


@pytest.mark.parametrize(
    ("kind", "orientation"), [*(("JPEG", n) for n in range(1, 9)), ("PNG", 6), ("WEBP", 8)]
)
def test_a_picture_is_turned_as_its_exif_says(is_seen_as, kind, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    stored = WIDE.transpose(Image.Transpose.TRANSPOSE) if orientation > 4 else WIDE
    file = saved(stored, kind, exif=exif.tobytes())
    assert is_seen_as(file, ImageOps.exif_transpose(opened(file)))


def test_bytes_after_the_picture_are_left(is_seen_as):
    """Phones put a video there."""
    file = saved(WIDE, "JPEG")
    assert is_seen_as(file + b"\0\0\0\x18ftypmp42" * 100, opened(file))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9])
def test_a_cut_file_is_refused(tmp_path, kind, kept):
    file = saved(WIDE, kind)
    (tmp_path / "cut").write_bytes(file[: 12 + int(kept * len(file))])
    assert "/cut: it is a damaged" in refusal("run", *FOLDER, "-image", tmp_path / "cut", "a")


@pytest.mark.parametrize("file", [b"", b"words", saved(WIDE, "GIF")], ids=["empty", "text", "gif"])
def test_another_kind_of_file_is_refused(file):
    message = refusal("run", *FOLDER, "-image", "-", "a", stdin=file)
    assert message.endswith("stdin: it is not a PNG, JPEG or WebP picture")


def test_too_many_pixels_are_refused_from_the_header():
    png, jpeg = saved(WIDE, "PNG"), saved(WIDE, "JPEG")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    png = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    jpeg = jpeg.replace(struct.pack(">HH", *WIDE.size[::-1]), struct.pack(">HH", 60_000, 60_000))
    for file in png, jpeg:
        message = refusal("run", *FOLDER, "-image", "-", "a", stdin=file)
        assert "60000 by 60000 pixels, and the limit is" in message


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 1)])
def test_any_shape_is_taken(size):
    file = saved(WIDE.resize(size), "PNG")
    result = host("run", *FOLDER, "-image", "-", "-n", 1, "-json", "a", stdin=file).json
    assert result["prompt_tokens"] > 40


def test_a_marker_that_the_user_types_stays_text():
    def tokens(text):
        result = host("run", *FOLDER, *picture_flags("wide"), "-n", 1, "-json", text).json
        return result["prompt_tokens"]

    assert tokens("a<image>") == tokens("a") + len("<image>")


@pytest.mark.parametrize("model", [LLAMA, VISION / "model.gguf"], ids=["llama", "no mmproj"])
def test_a_model_without_a_tower_says_so(model, tmp_path):
    if model.is_file():
        model = shutil.copy(model, tmp_path)  # away from its mmproj
    assert "takes no pictures" in refusal("run", "-model", model, *picture_flags("wide"), "a")


def test_a_tower_for_another_model_is_refused():
    assert refusal("run", "-model", LLAMA / "model.gguf", *GGUF[2:], *picture_flags("wide"), "a")


@pytest.mark.parametrize(
    "setting",
    [
        {"do_normalize": False},
        {"resample": 3},
        {"image_mean": [None, 0.5, 0.5]},
        {"image_std": [1, "n/a", 1]},
    ],
)
def test_processing_that_is_not_done_is_refused(tmp_path, setting):
    model = Path(shutil.copytree(VISION, tmp_path / "model"))
    path = model / "processor_config.json"
    edit_json(path, image_processor=json.loads(path.read_text())["image_processor"] | setting)
    assert next(iter(setting)) in refusal("run", "-model", model, *picture_flags("wide"), "a")
