import numpy as np

from occam.host.job.leftovers import outline_seen
from occam.shared.contours.chains import Contours


def chains(*runs):
    lines = [np.linspace(first, last, np.abs(np.subtract(last, first)).max() + 1) for first, last in runs]
    starts = np.cumsum([0, *map(len, lines)])
    return Contours(
        (99, 99), np.vstack(lines).round().astype(np.int32), starts, np.ones(len(runs), np.uint8), "shadows"
    )


def test_a_needle_is_a_whole_outline_but_one_line_whose_halves_run_opposite_ways_is_not():
    assert outline_seen(chains(((10, 10), (70, 70)), ((72, 69), (12, 9)))) == 1
    assert outline_seen(chains(((10, 10), (20, 40)), ((30, 70), (20, 41)))) < 0.45
