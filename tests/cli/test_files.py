"""The commands that work on files."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
from helpers import agreement, disc, lines, occam, overlap, photograph, rim

from occam import find_contours, read_stack, write_stack


def test_contours_are_white_on_black_at_the_inputs_size(tmp_path):
    write_stack(photograph(disc()), tmp_path / "stack")
    occam("contours", tmp_path / "stack", "-o", tmp_path / "lines.png")
    picture = cv2.imread(tmp_path / "lines.png", cv2.IMREAD_UNCHANGED)
    assert (picture.shape, picture.dtype, set(picture.flat)) == ((240, 320), np.uint8, {0, 255})
    assert agreement(picture > 0, rim(disc())) > 0.98


def test_contours_of_many_stacks_keep_their_places_and_go_on_past_a_bad_one(shown, tmp_path):
    for name in ("a/same", "b/same", "b/torn"):
        shutil.copytree(shown / "new/000", tmp_path / "in" / name)
    (tmp_path / "in/b/torn/flash00.png").unlink()
    targets = "-o", tmp_path / "lines", "--overlay", tmp_path / "overlays", "--sheet", tmp_path / "sheets"
    assert "torn/flash00.png" in occam("contours", tmp_path / "in", *targets, status=2).stderr
    for folder in targets[1::2]:
        assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*.*")) == ["a/same.png", "b/same.png"]
    lines, overlay = (cv2.imread(tmp_path / name / "a/same.png") for name in ("lines", "overlays"))
    assert np.array_equal(np.ptp(overlay, axis=2) > 0, lines[..., 0] > 0)


def test_contours_never_overwrite_a_frame(shown):
    frame = shown / "new/000/flash00.png"
    before = frame.read_bytes()
    occam("contours", frame.parent, "-o", frame, status=2)
    assert frame.read_bytes() == before


def test_classify_labels_new_stacks_and_saved_observations_alike(shown, tmp_path):
    occam("observe", shown / "new/000", "-o", tmp_path / "mug.obs")
    *stacks, saved = lines(occam("classify", shown / "classes.occam", shown / "new", tmp_path / "mug.obs", "--json"))
    assert [each["label"] for each in stacks] == ["mug", "horse", "empty"]
    assert saved == stacks[0] | {"file": str(tmp_path / "mug.obs")}
    (closed,) = lines(occam("classify", shown / "classes.occam", shown / "new/002", "--json", "--closed"))
    assert closed["label"] in ("mug", "horse")


def test_detect_finds_the_object_and_stays_quiet_elsewhere_and_eval_agrees(shown, tmp_path):
    found = lines(occam("detect", shown / "mug.occam", shown / "new", "--json"))
    assert [[each["label"] for each in line["detections"]] for line in found] == [["mug"], [], []]
    (outlined,) = lines(occam("classify", shown / "classes.occam", shown / "new/000", "--json"))
    truth = {
        "images": [{"id": index, "file_name": f"00{index}"} for index in range(3)],
        "annotations": [{"image_id": 0, "bbox": outlined["objects"][0]["box"]}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    done = occam(
        "eval",
        "detector",
        shown / "mug.occam",
        tmp_path / "truth.json",
        "--images",
        shown / "new",
        "--json",
        "--plot",
        tmp_path / "curve.png",
    )
    assert lines(done) == [{"eer": 100, "ap": 100}]
    assert cv2.imread(tmp_path / "curve.png").std() > 10


def test_detections_are_drawn_and_exported_and_the_export_teaches_a_new_detector(shown, tmp_path):
    for stack in [*(shown / "classes/mug").iterdir(), shown / "new/000"]:
        folder = tmp_path / ("new" if stack.parent.name == "new" else "data/images")
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            folder / f"{stack.name}.png", cv2.dilate(find_contours(read_stack(stack)).mask * np.uint8(255), None)
        )
    coco = tmp_path / "found.json"
    occam("detect", shown / "mug.occam", shown / "classes/mug", "--coco", coco, "--draw", tmp_path / "drawn")
    assert cv2.imread(tmp_path / "drawn/007.png").shape[1] > 3 * 640
    coco.write_text(re.sub(r'(/00\d)"', r'\1.png"', coco.read_text()))
    quick = "--set", "fragments=400", "--set", "positives=500"
    occam("train", "detector", tmp_path / "data", "--boxes", coco, "-o", tmp_path / "mug.occam", *quick)
    (boxed,), (outlined,) = (
        lines(occam("detect", *pair, "--json"))[0]["detections"]
        for pair in ((tmp_path / "mug.occam", tmp_path / "new"), (shown / "mug.occam", shown / "new/000"))
    )
    assert overlap(boxed["box"], outlined["box"]) > 0.7


def test_an_empty_or_mismatched_mask_is_named(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    cv2.imwrite(tmp_path / "images/a.png", disc() * np.uint8(200))
    for mask, message in ((np.zeros((240, 320), np.uint8), "a.png: is empty"), (disc()[1:] * np.uint8(255), "320x239")):
        cv2.imwrite(tmp_path / "masks/a.png", mask)
        assert message in occam("train", "detector", tmp_path, "-o", tmp_path / "m.occam", status=2).stderr
    cv2.imwrite(tmp_path / "masks/a.png", np.roll(disc(), 70, axis=1) * np.uint8(255))
    assert "too few" in occam("train", "detector", tmp_path, "-o", tmp_path / "m.occam", status=2).stderr


def test_eval_classifier_puts_the_methods_side_by_side(shown, tmp_path):
    rows = lines(
        occam("eval", "classifier", shown / "classes", "--splits", 2, "--json", "--mistakes", tmp_path / "m.png")
    )
    assert [(row["method"], row["by"], len(row["splits"])) for row in rows] == [
        (method, "picture", 2) for method in ("BOW", "BOW+OC", "default")
    ]
    assert rows[-1]["confusion"] == {"horse": {"horse": 8, "mug": 0}, "mug": {"horse": 0, "mug": 8}}
    assert cv2.imread(tmp_path / "m.png").any()


def test_a_batch_goes_on_past_a_bad_sample(shown, tmp_path):
    shutil.copytree(shown / "new", tmp_path / "new")
    (tmp_path / "new/000/flash03.png").write_bytes(b"")
    done = occam("classify", shown / "classes.occam", tmp_path / "new", "--json", status=2)
    assert [each["label"] for each in lines(done)] == ["horse", "empty"]
    assert "000/flash03.png" in done.stderr


def test_a_files_name_cannot_steer_the_terminal(shown, tmp_path):
    (tmp_path / "a\x1b[2J\nb").symlink_to(shown / "new/000")
    (row,) = occam("classify", shown / "classes.occam", tmp_path).stdout.splitlines()
    assert r"a\x1b[2J\nb  mug" in row


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("contours {}/nowhere -o {}/out.png", "nowhere"),
        ("contours {}/new/000 -o {}/out.docx", "out.docx"),
        ("contours {}/new/000 -o {}/out.png --preset best", "default or paper"),
        ("contours {}/new -o {}/out.png", "give a folder"),
        ("contours {}/new/000", "give -o"),
        ("classify {}/mug.occam {}/new", "needs a classifier"),
        ("detect {}/mug.occam {}/new --scales 2:1", "low to high"),
        ("detect {}/mug.occam {}/new --threshold 7", "from 0 to 1"),
        ("detect {}/mug.occam {}/new --angles 0:999", "at most 360"),
        ("detect {0}/mug.occam {0}/new/000 --draw {0}/new/000/out.png", "is an input"),
        ("train classifier {}/new/000 -o {}/out.occam", "at least two classes"),
        ("train detector {}/classes -o {}/out.occam", "images: no samples"),
        ("train classifier {0}/classes -o {0}/out.occam --backbone {0}/mug.occam", "mug.occam: not an ONNX"),
        ("export {}/classes.occam -o {}/out.d", "--preset paper"),
        ("inspect {}/new/000/stack.toml", "not an OC-Cam model"),
        ("device run", "--simulate and --replay"),
        ("device run --replay {}/nowhere", "nowhere"),
        ("host run --rig non/sense", "not an endpoint"),
        ("host run --rig nonsense", "not a paired rig"),
        ("results --state {}", "no results are stored"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(shown, command, message):
    done = occam(*(word.format(shown) for word in command.split()), status=2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not done.stdout
    assert not list(shown.glob("out.*"))
