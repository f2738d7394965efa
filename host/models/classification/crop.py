"""An object by itself at a standard size, from which its descriptors are read."""

from dataclasses import dataclass

import cv2
import numpy as np

from occam.shared.contours.chains import Contours
from occam.shared.contours.masks import enclosed
from occam.shared.image import resize

SIDE = 96
_FILL = 0.9


@dataclass(frozen=True, eq=False)
class ObjectCrop:
    """An object at a standard size: its `silhouette` and its `picture`, both (96, 96) uint8.

    `size` is its diameter, as a share of its scene's longer side.
    """

    silhouette: np.ndarray
    picture: np.ndarray
    size: float

    @classmethod
    def of(cls, contours: Contours, scene: np.ndarray | None, *, any_way_up: bool) -> "ObjectCrop":
        """Crop the object with these contours from `scene`, the whole grey picture at any scale.

        With `any_way_up`, the framing does not depend on how the object is turned.
        """
        blank = np.zeros((SIDE, SIDE), np.uint8)
        if not len(contours.points):
            return cls(blank, blank, 1.0)
        corner, span = contours.points.min(axis=0), np.ptp(contours.points, axis=0)
        middle, radius = cv2.minEnclosingCircle(cv2.convexHull(contours.points))
        centre, across = (np.array(middle), 2 * radius) if any_way_up else (corner + span / 2, span.max())
        zoom = _FILL * SIDE / max(across, 1)

        def framed(picture: np.ndarray, scale: float, origin: np.ndarray, border: int) -> np.ndarray:
            warp = np.column_stack([np.eye(2) * zoom / scale, (SIDE - 1) / 2 + (origin - centre) * zoom])
            return cv2.warpAffine(picture, warp, blank.shape, borderMode=border)

        mask = enclosed(contours, min(zoom, 1))
        silhouette, picture = framed(mask, min(zoom, 1), corner, cv2.BORDER_CONSTANT), blank
        if scene is not None:
            scene = resize(scene, min(1.4 * zoom * contours.shape[1] / scene.shape[1], 1))
            scale = scene.shape[1] / contours.shape[1]
            picture = framed(scene, scale, np.full(2, 0.5 / scale - 0.5), cv2.BORDER_REPLICATE)
        return cls(silhouette, picture, (2 * radius + 1) / max(contours.shape))

    def posed(self, *, mirrored: bool, turn: float) -> "ObjectCrop":
        """The crop mirrored if asked, and then turned by so many degrees."""
        if not (mirrored or turn):
            return self
        warp = cv2.getRotationMatrix2D(((SIDE - 1) / 2, (SIDE - 1) / 2), turn, 1)
        planes = (plane[:, ::-1] if mirrored else plane for plane in (self.silhouette, self.picture))
        silhouette, picture = (cv2.warpAffine(p, warp, p.shape, borderMode=cv2.BORDER_REPLICATE) for p in planes)
        return ObjectCrop(silhouette, picture, self.size)
