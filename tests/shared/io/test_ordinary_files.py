import json
import shutil

import cv2
import numpy as np
import pillow_heif
import pytest
from helpers import disc, lines, photograph, printed, ring
from helpers import occam as command
from PIL import Image

import occam
from occam.host.models.coco import read_truth
from occam.host.models.data import list_data
from occam.host.models.detection.evaluation import score
from occam.host.models.detection.training.data import read_detector_data
from occam.host.models.findings import Detection
from occam.host.models.truth import find_samples
from occam.shared.io.marks import read_mask
from occam.shared.io.samples import samples_under
from occam.shared.observation.settings import ObserveSettings

SCENE = (printed((240, 320), np.random.default_rng(0)) * 200).astype(np.uint8)
SHAPE = disc(centre=(90, 70), radius=45)
ORIENTATION = 0x0112


def test_every_photograph_is_answered_and_any_other_file_is_named(shown, tmp_path):
    pillow_heif.register_heif_opener()
    for seed, (name, kind) in enumerate([("a.JPG", "JPEG"), ("b.jfif", "JPEG"), ("c.HEIC", "HEIF")]):
        Image.fromarray(np.roll(SCENE, 50 * seed, 1)).convert("RGB").save(tmp_path / name, kind, quality=95)
    (tmp_path / "d.cr2").write_bytes(b"raw")
    done = command("classify", shown / "classes.occam", tmp_path, "--json")
    assert (len(lines(done)), "d.cr2" in done.stderr) == (3, True)
    assert np.abs(occam.read_sample(tmp_path / "c.HEIC") - np.roll(SCENE, 100, 1).astype(int)).mean() < 2
    (tmp_path / "c.HEIC").write_bytes((tmp_path / "c.HEIC").read_bytes()[:-500])
    with pytest.raises(occam.OccamError, match="cut short"):
        occam.read_sample(tmp_path / "c.HEIC")


def voided(mask):
    return np.where(mask, 1, 255 * cv2.dilate(mask.view(np.uint8), np.ones((9, 9), np.uint8))).astype(np.uint8)


def with_palette(indices):
    image = Image.fromarray(indices).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0, *[0] * 759, 224, 224, 192])
    return image


CLOSE_UP = disc(radius=185)
MASKS = {
    "void": (SHAPE, Image.fromarray(voided(SHAPE))),
    "palette": (SHAPE, with_palette(voided(SHAPE))),
    "close-up": (CLOSE_UP, Image.fromarray(CLOSE_UP)),
    "black on white": (SHAPE, Image.fromarray(~SHAPE)),
    "16 bits": (SHAPE, Image.fromarray(SHAPE.astype(np.uint16))),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_gives_its_object(tmp_path, kind):
    MASKS[kind][1].save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png", None, SCENE), MASKS[kind][0])


@pytest.mark.parametrize("marked_as", ["stored", "shown"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_mask_turns_with_its_photograph(tmp_path, orientation, turns, marked_as):
    (exif := Image.Exif())[ORIENTATION] = orientation
    Image.fromarray(np.rot90(np.where(SHAPE, 255, SCENE // 2), turns)).save(tmp_path / "photo.jpg", exif=exif)
    Image.fromarray(np.rot90(SHAPE, turns * (marked_as == "stored"))).save(tmp_path / "mask.png")
    picture = occam.read_sample(tmp_path / "photo.jpg")
    assert np.array_equal(read_mask(tmp_path / "mask.png", tmp_path / "photo.jpg", picture), SHAPE)


@pytest.mark.parametrize("name", ["Cat_mask.png", "cat-MASK.PNG", "mask_cat.png", "Cat.jpg.png"])
def test_a_detectors_folders_and_masks_may_be_named_as_people_name_them(tmp_path, name):
    for path, picture in {"Images/Cat.jpg": SCENE, f"Masks/{name}": SHAPE, "Backgrounds/a.png": SCENE}.items():
        (tmp_path / path).parent.mkdir()
        Image.fromarray(picture).save(tmp_path / path)
    _, (found,), backgrounds = read_detector_data(tmp_path, ObserveSettings())
    assert (np.array_equal(found.mask, SHAPE), len(backgrounds)) == (True, 1)


def coco(folder, category, name="a.png"):
    notes = [
        {"image_id": 1, "category_id": 1, "bbox": box, "iscrowd": crowd}
        for crowd, box in enumerate([[0, 0, 9, 9], [50, 0, 99, 99]])
    ]
    content = {
        "images": [{"id": 1, "file_name": name}],
        "categories": [{"id": 1, "name": category}],
        "annotations": notes,
    }
    (folder / "result.json").write_text(json.dumps(content))
    return folder / "result.json"


def test_a_category_goes_with_its_label_and_not_with_another(tmp_path):
    for category in ("Horse", "horses", "object"):
        assert read_truth(coco(tmp_path, category), "horse").boxes == {"a.png": [(0, 0, 9, 9)]}
    with pytest.raises(occam.OccamError, match="only of 'dog'"):
        read_truth(coco(tmp_path, "dog"), "horse")


def test_what_is_found_in_a_crowd_is_neither_right_nor_wrong(tmp_path):
    found = [
        Detection("horse", sure, box, (0, 0), 1, 0, False, [])
        for sure, box in [(0.9, (60, 9, 9, 9)), (0.8, (0, 0, 9, 9))]
    ]
    assert score(read_truth(coco(tmp_path, "horse"), "horse"), {"a.png": found}).eer == 100


def test_evaluation_finds_the_pictures_of_a_label_studio_export(tmp_path):
    name = "../../label-studio/data/media/upload/1/5e1a-a.png"
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "5e1a-a.png").touch()
    assert find_samples(coco(tmp_path, "horse", name), [name], None) == {name: tmp_path / "images/5e1a-a.png"}


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_hot_pixel_does_not_darken_a_photograph(tmp_path, bits):
    deep = SCENE.astype(np.uint16) << (bits - 8)
    deep[[0, 33], [0, 90]] = 65535
    cv2.imwrite(tmp_path / "deep.png", deep)
    assert np.median(np.abs(occam.read_sample(tmp_path / "deep.png") - SCENE.astype(int))) <= 1


def test_views_are_not_taken_for_a_stack_and_an_unnamed_stack_is_pointed_out(tmp_path, caplog):
    for folder in ("views", "frames"):
        (tmp_path / folder).mkdir()
    for seed, side in enumerate(["left", "right", "top", "bottom", "front", "back"]):
        cv2.imwrite(tmp_path / f"views/mug_{side}.jpg", photograph(disc(), seed=seed).frames[0])
    for number, frame in enumerate(photograph(disc(), [ring()]).frames):
        cv2.imwrite(tmp_path / f"frames/IMG_000{number}.jpg", frame)
    assert len(list(samples_under(tmp_path))) == 10
    assert ["one scene" in each for each in caplog.messages] == [True, False]
    assert "named like views" in caplog.messages[1]


def test_limits_are_held_from_names_and_headers_alone(tmp_path):
    (tmp_path / "data/mug").mkdir(parents=True)
    for number in range(21):
        (tmp_path / f"data/mug/{number}").mkdir()
    with pytest.raises(occam.OccamError, match="limit of 20 samples"):
        list_data(tmp_path / "data", 20)
    Image.new("1", (8000, 8000)).save(tmp_path / "0.png")
    # Cut short, so that decoding would give another error.
    (tmp_path / "0.png").write_bytes((tmp_path / "0.png").read_bytes()[:200])
    for number in range(1, 100):
        shutil.copy(tmp_path / "0.png", tmp_path / f"{number}.png")
    (tmp_path / "stack.toml").write_text("".join(f'[[flash]]\nfile = "{n}.png"\nangle = {n}\n' for n in range(100)))
    with pytest.raises(occam.OccamError, match="limit of 1024 MiB"):
        occam.read_stack(tmp_path)
