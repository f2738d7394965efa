"""OpenCV's linemod on a worktop, with each taught view at 72 turns and its true mask.

For each stack's path on standard input, it prints the seconds that its search of the shadow-free picture takes,
and its matches.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from linemod_matches import best_matches


def picture(stack: Path) -> np.ndarray:
    brightest = np.max([cv2.imread(str(frame), cv2.IMREAD_GRAYSCALE) for frame in stack.glob("ring1_*.png")], axis=0)
    return cv2.cvtColor(np.uint8(255 * (brightest / 255) ** 0.45), cv2.COLOR_GRAY2BGR)


cv2.setNumThreads(1)
detector = cv2.linemod.Detector([cv2.linemod.ColorGradient.create(60, 63, 60)], [4, 8])
sizes = {}
for sample in Path(sys.argv[1]).glob("*/*"):
    mask, shown = (
        255 * np.uint8(cv2.imread(str(sample / "truth/objects.png"), cv2.IMREAD_GRAYSCALE) > 0),
        picture(sample),
    )
    x, y, width, height = cv2.boundingRect(mask)
    side = int(np.hypot(width, height)) + 32
    for angle in range(0, 360 * bool(width), 5):
        warp = cv2.getRotationMatrix2D((x + width / 2, y + height / 2), angle, 1)
        warp[:, 2] += (side / 2 - x - width / 2, side / 2 - y - height / 2)
        turned, within = (cv2.warpAffine(each, warp, (side, side)) for each in (shown, mask))
        number, box = detector.addTemplate([turned], sample.parent.name, cv2.dilate(within, None, iterations=2))
        sizes[sample.parent.name, number] = box
for line in sys.stdin:
    # Its pyramid needs sides that are multiples of 16.
    scene = picture(Path(line.strip()))
    scene = scene[: len(scene) // 16 * 16, : scene.shape[1] // 16 * 16].copy()
    started = time.perf_counter()
    matches = detector.match([scene], 70)[0]
    print(json.dumps([time.perf_counter() - started, best_matches(matches, sizes)]), flush=True)
