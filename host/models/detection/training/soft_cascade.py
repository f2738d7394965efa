"""Makes an ensemble a soft cascade (Bourdev and Brandt, 2005): the order of its fragments, and when to give up."""

from dataclasses import fields, replace

import numpy as np

from occam.host.models.detection.matching.ensemble import Ensemble

_ORDERED_STAGES = 24
_CLUTTER_LOSS, _OBJECT_LOSS = 0.02, 0.002
# Training flatters its objects, so an unseen one may trail the worst of them by this many standard deviations.
_OBJECT_LEEWAY = 2.5


def _order(wanted: np.ndarray, ordinary: np.ndarray) -> list[int]:
    """Each of the first stages is the fragment that lets most ordinary places be given up."""
    left = list(range(len(wanted)))
    order: list[int] = []
    high, low = np.zeros(wanted.shape[1], np.float32), np.zeros(ordinary.shape[1], np.float32)
    rank = int(_CLUTTER_LOSS * len(high))
    while len(order) < _ORDERED_STAGES and left and len(low):
        floors = np.partition(high + wanted[left], rank, axis=1)[:, rank]
        leads = (low + ordinary[left]) - floors[:, None]
        # Counting those nearly given up as well looks one stage ahead.
        best = int(np.tanh(leads / (0.5 * leads.std() + 1e-6)).sum(axis=1).argmin())
        order.append(left.pop(best))
        alive = leads[best] >= 0
        high, low, ordinary = high + wanted[order[-1]], (low + ordinary[order[-1]])[alive], ordinary[:, alive]
    return order + left


def soft_cascade(
    ensemble: Ensemble, objects: np.ndarray, clutter: np.ndarray, ordinary: np.ndarray, share: float
) -> Ensemble:
    """Order an ensemble and set its rejection floors, from its (fragments, N) votes on three kinds of place.

    A place is given up once its sum is below those of the `objects` and of nearly all the highest `share` of `clutter`:
    an unseen object that only just passes looks more like that clutter than like a training object.
    """
    totals = clutter.sum(axis=0)
    clutter = clutter[:, totals >= np.quantile(totals, 1 - share)]
    order = _order(objects[:, ::3].astype(np.float32), ordinary.astype(np.float32))
    objects, clutter = objects[order].cumsum(axis=0), clutter[order].cumsum(axis=0)
    # Where objects stand far clear of all clutter, as on a rig, they set the bar instead.
    clear = np.quantile(objects, _OBJECT_LOSS, axis=1) - _OBJECT_LEEWAY * objects.std(axis=1)
    floors = np.minimum(
        np.maximum(np.quantile(clutter, _CLUTTER_LOSS, axis=1), clear), np.quantile(objects, _OBJECT_LOSS, axis=1)
    )
    arrays = {field.name: getattr(ensemble, field.name)[order] for field in fields(ensemble)[1:-1]}
    return replace(ensemble, fragments=ensemble.fragments.select(order), floors=floors - 1e-4, **arrays)
