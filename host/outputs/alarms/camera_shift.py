"""Measures how far a camera has moved, from the marks on the table that two pictures share."""

import cv2
import numpy as np

_MOST_MARKS, _FEWEST_MARKS = 400, 12
_AGREE_PX, _HALF_PATCH, _ALIKE = 0.5, 6, 0.6
_CELLS, _FEWEST_CELLS = 4, 11


def _detail(picture: np.ndarray) -> np.ndarray:
    """Its marks at one contrast, whatever the light, as uint8."""
    level = np.log(picture.astype(np.float32) + 8)
    detail = cv2.GaussianBlur(level, (0, 0), 0.8) - cv2.GaussianBlur(level, (0, 0), 4)
    spread = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 6)) + 0.005
    return np.asarray(np.clip(128 + 45 * detail / spread, 0, 255), np.uint8)


def _patches(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """About each place, with no mean and unit length."""
    side = 2 * _HALF_PATCH + 1
    cut = np.array([cv2.getRectSubPix(picture, (side, side), each).ravel() for each in places.tolist()], np.float32)
    cut -= cut.mean(axis=1, keepdims=True)
    return np.asarray(cut / (np.linalg.norm(cut, axis=1, keepdims=True) + 1e-6))


def _followed(then: np.ndarray, now: np.ndarray, marks: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marks that are found again near where the (2, 3) `guess` puts them, and their new places."""
    undone = cv2.warpAffine(now, guess, now.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    places, found, _ = cv2.calcOpticalFlowPyrLK(then, undone, marks, marks.copy(), winSize=(15, 15), maxLevel=1)
    places = np.clip(np.nan_to_num(places), 0, np.subtract(then.shape[::-1], 1)).astype(np.float32)
    same = (found.ravel() > 0) & ((_patches(then, marks) * _patches(undone, places)).sum(axis=1) > _ALIKE)
    return marks[same], (places[same] @ guess[:, :2].T + guess[:, 2]).astype(np.float32)


def _rough_move(then: np.ndarray, now: np.ndarray) -> np.ndarray | None:
    finder = cv2.ORB.create(2 * _MOST_MARKS, nlevels=2, edgeThreshold=16)
    (old, old_looks), (new, new_looks) = (finder.detectAndCompute(each, None) for each in (then, now))
    if min(len(old), len(new)) < _FEWEST_MARKS:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_looks, new_looks)
    places = np.array([[old[each.queryIdx].pt, new[each.trainIdx].pt] for each in pairs], np.float32)
    move = cv2.estimateAffinePartial2D(places[:, 0].copy(), places[:, 1].copy())[0] if len(pairs) > 2 else None
    return move if move is not None and 0.8 < np.hypot(*move[0, :2]) < 1.25 else None


def _cells(marks: np.ndarray, shape: tuple[int, ...]) -> int:
    """In how many cells of a grid over the picture there are marks."""
    return len(np.unique((marks * _CELLS // shape[::-1]).astype(int), axis=0))


def _agreement(then: np.ndarray, now: np.ndarray, marks: np.ndarray, guess: np.ndarray) -> tuple[int, float | None]:
    """How many marks agree on one move near the `guess`, and its mean px; 0 and None if too few, or in one place."""
    pairs = _followed(then, now, marks, guess)
    if len(pairs[0]) < _FEWEST_MARKS:
        return 0, None
    agree = cv2.estimateAffinePartial2D(*pairs, ransacReprojThreshold=_AGREE_PX)[1].ravel() > 0
    old, new = (each[agree] for each in pairs)
    if len(old) < _FEWEST_MARKS or _cells(old, then.shape) < _FEWEST_CELLS:
        return 0, None
    return len(old), float(np.linalg.norm(new - old, axis=1).mean())


def camera_shift(then: np.ndarray, now: np.ndarray) -> float | None:
    """The mean px by which the view has moved between two grey uint8 pictures; None if they share too little.

    Marks must agree all over the picture, so a part or a tray that has moved does not count.
    """
    if then.shape != now.shape or min(then.shape) < 8 * _HALF_PATCH:
        return None
    then, now = _detail(then), _detail(now)
    if (corners := cv2.goodFeaturesToTrack(then, _MOST_MARKS, 0.05, 8)) is None:
        return None
    marks = corners.reshape(-1, 2)
    in_place, shift = _agreement(then, now, marks, np.eye(2, 3))
    # If many marks are where they were, no search is needed.
    if in_place >= len(marks) / 3 or (guess := _rough_move(then, now)) is None:
        return shift
    elsewhere, far_shift = _agreement(then, now, marks, guess)
    return far_shift if elsewhere > in_place else shift
