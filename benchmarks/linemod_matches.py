"""What OpenCV's linemod found, as boxes."""

from collections.abc import Mapping, Sequence

import cv2


def best_matches(matches: Sequence, sizes: Mapping[tuple[str, int], Sequence[int]]) -> list[list]:
    """Rows of label, similarity and box, after non-maximum suppression. `sizes` are the templates' boxes."""
    boxes = [[each.x, each.y, *sizes[each.class_id, each.template_id][2:]] for each in matches]
    kept = cv2.dnn.NMSBoxes(boxes, [each.similarity for each in matches], 0, 0.4)
    return [[matches[at].class_id, matches[at].similarity, boxes[at]] for at in kept]
