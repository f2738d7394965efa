"""docs/reproduce.md, on small archives that are laid out as the public ones are."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
from machine import ROOT
from manual import blocks, run_script
from scipy.io import savemat

from occam.device.simulator.shapes import KINDS, silhouette
from occam.shared.io.pictures import write_picture

SIXTEEN = re.search(r'SIXTEEN = """(.*?)"""', (ROOT / "examples/arrange_data.py").read_text(), re.DOTALL)[1].split()
RANDOM = np.random.default_rng(0)


def photograph(kind, shape=(150, 180), side=110, corner=(20, 30)):
    picture, mask = np.full(shape, 190, np.uint8), np.zeros(shape, np.uint8)
    for _ in range(5):
        cv2.line(picture, *RANDOM.integers(shape[::-1], size=(2, 2)).tolist(), int(RANDOM.integers(130, 255)), 2)
    if kind:
        mask[corner[0] :, corner[1] :][:side, :side] = cv2.resize(silhouette(kind, RANDOM), (side, side))
    return np.where(mask > 127, np.uint8(50), picture), mask


def caltech(folder, downloads):
    renamed = {"airplanes": "Airplanes_Side_2", "Faces": "Faces_2", "Motorbikes": "Motorbikes_16"}
    for place, category in enumerate([*SIXTEEN, "Faces", "Motorbikes", "BACKGROUND_Google"]):
        kind = {"car_side": "car", "BACKGROUND_Google": None}.get(category, KINDS[place % 5])
        for number in range(1, 5 if category in SIXTEEN else 25):
            picture, mask = photograph(kind)
            write_picture(folder / f"101_ObjectCategories/{category}/image_{number:04}.jpg", picture)
            if kind:
                outline = max(cv2.findContours(mask // 128, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
                x, y, width, height = cv2.boundingRect(outline)
                note = {"box_coord": [[y + 1, y + height, x + 1, x + width]], "obj_contour": (outline[:, 0] - (x, y)).T}
                (notes := folder / "Annotations" / renamed.get(category, category)).mkdir(parents=True, exist_ok=True)
                savemat(notes / f"annotation_{number:04}.mat", note)
    for name, kind in (("101_ObjectCategories", "gztar"), ("Annotations", "tar")):
        shutil.make_archive(folder / "caltech-101" / name, kind, folder, name)
    shutil.make_archive(downloads / "caltech-101", "zip", folder, "caltech-101")


def others(folder, downloads):
    for number in range(1, 25):
        for name, plane in zip(("rgb", "figure_ground"), photograph("horse"), strict=True):
            write_picture(folder / f"weizmann_horse_db/{name}/horse{number:03}.jpg", plane)
    for category, kind in zip(("car", "cow", "cup", "dog", "horse"), KINDS, strict=True):
        for member, turn in np.ndindex(6, 4):
            own, name = (
                folder / f"eth80-cropped256/{category}{member + 1}",
                f"{category}{member + 1}-090-{90 * turn:03}",
            )
            picture, mask = photograph(kind, (256, 256), 200)
            write_picture(own / f"{name}.png", picture + 60 * (mask // 128))
            write_picture(own / f"maps/{name}-map.png", mask)
    for number in range(6):
        write_picture(folder / f"CarData/TrainImages/pos-{number}.pgm", photograph("car", side=100)[0][48:88, 30:130])
        write_picture(folder / f"CarData/TrainImages/neg-{number}.pgm", photograph(None, (40, 100))[0])
        for suffix in ("", "_Scale"):
            write_picture(folder / f"CarData/TestImages{suffix}/test-{number}.pgm", photograph("car", side=100)[0])
    for suffix, place in (("", "(48,30)"), ("_Scale", "(48,30,100)")):
        (folder / f"CarData/trueLocations{suffix}.txt").write_text("".join(f"{n}: {place}\n" for n in range(6)))
    for name in ("weizmann_horse_db", "eth80-cropped256", "CarData"):
        shutil.make_archive(downloads / name, "gztar", folder, name)


@pytest.mark.slow
def test_the_page_runs_from_the_archives_to_the_figures(tmp_path):
    caltech(tmp_path / "made", tmp_path / "downloads")
    others(tmp_path / "made", tmp_path / "downloads")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = re.sub(r"(?m)^.*make bench.*", "", blocks("docs/reproduce.md", "sh"))
    output = run_script(script.replace("eval classifier", "eval classifier --splits 1 --set words=20"), tmp_path)
    assert (output.count("arranged "), output.count("BOW+OC  ")) == (6, 2)
    assert [float(eer) >= 80 for eer in re.findall(r"EER ([\d.]+)", output)] == [True] * 2
    truth = json.loads((tmp_path / "data/detection/cars/test_scales.json").read_text())
    assert truth["annotations"][0]["bbox"] == [30, 48, 100, 40]
    picture, outline = (
        cv2.imread(tmp_path / f"data/classification/category16/ant/00{end}.png", 0) for end in ("", ".contours")
    )
    assert np.median(picture[outline > 0]) < 80 < np.median(picture[cv2.dilate(outline, np.ones((7, 7))) > 0]) + 40
