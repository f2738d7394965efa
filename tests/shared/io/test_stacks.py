import cv2
import numpy as np
import pytest
from helpers import agreement, disc, photograph, ring

import occam
from occam.shared.io.marks import read_mask
from occam.shared.io.samples import samples_under

SIDES = ("right", "up", "left", "down")


@pytest.fixture(scope="module")
def stack():
    return photograph(disc(), [ring()])


def save(stack, folder, name="{}.png", convert=lambda frame: frame, words=(*SIDES, "ambient")):
    folder.mkdir(parents=True, exist_ok=True)
    for word, frame in zip(words, [*stack.frames, stack.ambient], strict=True):
        path = folder / name.format(word)
        path.write_bytes(cv2.imencode(path.suffix.lower(), convert(frame))[1])
    return folder


def test_a_written_stack_reads_back_whole(tmp_path):
    original = photograph(disc(), [ring(3, 12.5, 10), ring(5, 30)])
    occam.write_stack(original, tmp_path)
    copy = occam.read_stack(tmp_path)
    assert copy.flashes == original.flashes
    assert np.array_equal(copy.frames, original.frames)
    assert np.array_equal(copy.ambient, original.ambient)
    with pytest.raises(occam.OccamError, match="already holds files"):
        occam.write_stack(original, tmp_path)


@pytest.mark.parametrize(
    "how",
    [
        {"name": "IMG_01_{}.PNG", "words": ("Right", "TOP", "Left", "bottom", "Ambient")},
        {"name": "close_up_{}.bmp"},
        {"name": "größe {}.tif", "convert": lambda frame: frame * np.uint16(257)},
        {"convert": lambda frame: frame * np.uint16(16)},
        {"convert": lambda frame: cv2.cvtColor(frame, cv2.COLOR_GRAY2BGRA)},
        {"name": "{}.tiff", "convert": lambda frame: frame / np.float32(255)},
        {"name": "{}.JPG", "convert": lambda frame: cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)},
    ],
    ids=["prefix", "side-in-prefix", "16-bit", "12-in-16", "alpha", "float", "jpeg"],
)
def test_a_stack_as_people_save_it_gives_the_clean_contours(stack, tmp_path, how):
    folder = save(stack, tmp_path / "stäck 图", **how)
    for stray in ("._left.png", "Thumbs.db", "left.txt", "copyright.png"):
        (folder / stray).write_text("not a frame")
    (folder / "left").mkdir()
    assert agreement(occam.find_contours(occam.read_stack(folder)).mask, occam.find_contours(stack).mask, 1) > 0.98


def test_exif_rotation_is_undone(stack, tmp_path):
    turn_clockwise = bytes.fromhex("ffe10022 457869660000 4d4d002a00000008 0001 0112000300000001 00060000 00000000")
    for path in save(stack, tmp_path, "{}.jpg", np.rot90).iterdir():
        path.write_bytes(path.read_bytes()[:2] + turn_clockwise + path.read_bytes()[2:])
    assert agreement(occam.find_contours(occam.read_stack(tmp_path)).mask, occam.find_contours(stack).mask, 1) > 0.98


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_frame_that_is_cut_short_is_named(stack, tmp_path, ending, kept):
    frame = save(stack, tmp_path, "{}." + ending) / f"left.{ending}"
    frame.write_bytes(frame.read_bytes()[: int(kept * frame.stat().st_size)])
    with pytest.raises(occam.OccamError, match=f"left.{ending}"):
        occam.read_stack(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "up.png").unlink(), "no picture has up in its name"),
        (lambda folder: (folder / "top.png").hardlink_to(folder / "up.png"), "top.png and up.png"),
        (lambda folder: cv2.imwrite(folder / "right.png", np.zeros((9, 7), np.uint8)), "right.png: is 7x9"),
        (lambda folder: cv2.imwrite(folder / "up.png", np.zeros((1, 20_000), np.uint8)), "up.png: .* past the limit"),
    ],
)
def test_a_faulty_folder_is_explained(stack, tmp_path, spoil, message):
    spoil(save(stack, tmp_path))
    with pytest.raises(occam.OccamError, match=message):
        occam.read_stack(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("angle = 90.0", "angel = 90.0", "stack.toml: .*angel"),
        ("angle = 90.0", "angle = 360", "stack.toml: two flashes have"),
        ("angle = 90.0", "angle = nan", "stack.toml: .*finite"),
        ("flash01", "flash00", "flash00.png is listed 2 times"),
        ("flash01", "gone", "gone.png: cannot be read"),
        ("[[flash]]", "[flash", "stack.toml"),
    ],
)
def test_a_faulty_manifest_is_explained(stack, tmp_path, old, new, message):
    occam.write_stack(stack, tmp_path)
    manifest = tmp_path / "stack.toml"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(occam.OccamError, match=message):
        occam.read_stack(tmp_path)


def test_a_manifest_saved_by_notepad_reads_like_a_clean_one(stack, tmp_path):
    occam.write_stack(stack, tmp_path)
    manifest = tmp_path / "stack.toml"
    manifest.write_text(manifest.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert occam.read_stack(tmp_path).flashes == stack.flashes


@pytest.mark.parametrize(
    ("ground", "ink"),
    [((0,), (255,)), ((255,), (0,)), ((0,), (1,)), ((255, 255, 255), (0, 0, 255)), ((0,) * 4, (0, 0, 0, 255))],
)
def test_marks_read_alike_in_any_colours(tmp_path, ground, ink):
    cv2.imwrite(tmp_path / "mask.png", np.where(disc()[..., None], ink, ground).astype(np.uint8))
    assert np.array_equal(read_mask(tmp_path / "mask.png", None, disc().view(np.uint8)), disc())


def test_samples_are_found_in_order_and_links_do_not_loop(stack, tmp_path):
    save(stack, tmp_path / "b/stack")
    for name in ("a.jpg", "a.contours.png", "notes.txt", ".hidden.png", "c.obs"):
        (tmp_path / name).touch()
    (tmp_path / "b/up").symlink_to(tmp_path)
    assert [str(path.relative_to(tmp_path)) for path in samples_under(tmp_path)] == ["a.jpg", "b/stack", "c.obs"]
