import math

import numpy as np
import pytest
from worktop import CAMERA, Plate, bracket, camera_at, circle, cross, shown, stack_of, taught

import occam
from occam.host.job.gauging import pose as posing


def only(plate, job=None, **options):
    (found,) = (job or taught()).run(stack_of(plate, **options)).objects
    return found


def origin_of(table, plate):
    """Where the answer's origin lies in the plate's own frame."""
    own = complex(table.x - plate.x, table.y - plate.y) * np.exp(-1j * np.radians(plate.angle))
    return -own.conjugate() if plate.flipped else own


@pytest.mark.parametrize("seed", range(6))
def test_place_angle_height_side_and_sizes_are_measured(seed):
    random = np.random.default_rng(seed)
    plate = Plate(bracket(), *random.uniform(-1, 1, 3) * (55, 25, 180), flipped=seed % 2 == 1)
    found = only(plate, seed=seed + 20, stain=True)
    table = found.table
    assert abs(origin_of(table, plate) - origin_of(only(Plate(bracket())).table, Plate([]))) < 0.2
    assert math.remainder(table.angle - plate.angle, 360) == pytest.approx(0, abs=0.25)
    assert (table.height, found.mirrored, found.faults) == (pytest.approx(6, abs=0.7), plate.flipped, [])
    assert [table.length, table.width, *table.holes] == pytest.approx([72, 46, 10, 8], abs=0.7)


@pytest.mark.parametrize("raised", [0, 15])
def test_a_symmetric_part_has_its_true_centre_also_when_it_is_raised(raised):
    found = only(Plate(cross(), 50, -20, 110, 10, raised=raised))
    assert (found.table.x, found.table.y, found.table.angle) == pytest.approx((50, -20, 20), abs=0.5 if raised else 0.2)
    assert (found.table.height, found.table.symmetry, found.faults) == (pytest.approx(10 + raised, abs=1.5), 90, [])


BITE = [(4, -20), (4, -16), (12, -16), (12, -20)]
# Each with its place on the plate, and its size.
FAULTS = {
    "missing": (bracket(notch=BITE), (8, -18), 4),
    "extra": (bracket(notch=[(x, -40 - y) for x, y in BITE]), (8, -22), 4),
    "hole_absent": (bracket(holes=[(-22, 14, 5)]), (28, -12), 8),
    "hole_moved": (bracket(holes=[(-22, 11, 5), (28, -12, 4)]), (-22, 14), 3),
    "hole_size": (bracket(holes=[(-22, 14, 7), (28, -12, 4)]), (-22, 14), 4),
    "hole_extra": ([*bracket(), circle(0, -12, 4)], (0, -12), 8),
    "bent": (
        [
            [(-32, -20), (5, -20), (41, -14), (38, 2), (4, -4), (-12, -4), (-12, 26), (-32, 26)],
            circle(-22, 14, 5),
            circle(28, -8, 4),
        ],
        (31, -9),
        5,
    ),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_is_named_placed_and_sized_and_fails_the_part(kind):
    rings, (x, y), size = FAULTS[kind]
    stack = stack_of(Plate(rings, 5, 10, 90), seed=30)
    answer = taught().run(stack)
    fault = next(each for each in answer.objects[0].faults if each.kind == kind)
    assert math.dist(CAMERA.to_table(np.array(fault.centre), 6)[0], (5 - y, 10 + x)) < (8 if kind == "bent" else 3)
    # The best fit shares a bend between the part's two ends.
    assert (size / 2 if kind == "bent" else size - 1.2) < fault.size_mm < size + 1.2
    assert (answer.label, answer.passed) == ("bracket", False)
    assert any(failure.cause == f"bracket: {kind}" for failure in answer.failures)
    in_pixels = taught(calibrated=False).run(stack)
    assert (in_pixels.passed, in_pixels.objects[0].faults[0].size_mm) == (False, None)


def test_the_tolerance_is_one_setting_in_millimetres():
    stack = stack_of(Plate(bracket(notch=BITE)))
    assert [taught().with_rules(f"tolerance_mm = {mm}").run(stack).passed for mm in (2, 6)] == [False, True]


def test_a_part_of_the_right_shape_and_the_wrong_size_does_not_pass():
    assert not taught().run(stack_of(Plate([1.07 * np.array(ring) for ring in bracket()]))).passed


@pytest.mark.parametrize(
    "plates", [[Plate(bracket(), -20), Plate(cross(), 25, -12, 30, 10, raised=6)], [Plate(bracket(), 100)]]
)
def test_what_is_covered_or_cut_by_the_border_is_no_fault(plates):
    objects = taught().run(stack_of(*plates)).objects
    assert [each.faults for each in objects] == [[]] * len(plates)
    assert (objects[-1].label, objects[-1].visible < 0.95) == ("bracket", True)


def test_one_job_serves_another_rig_through_that_rigs_calibration():
    other = camera_at(tilt=3, distance=360)
    answer = taught().run(stack_of(Plate(cross(), -40, 15, 10, 10), camera=other), calibration=other)
    assert (answer.passed, answer.calibration) == (True, other.digest)
    assert (answer.objects[0].table.x, answer.objects[0].table.y) == pytest.approx((-40, 15), abs=0.25)


def test_with_no_calibration_the_tilt_is_guessed_from_the_samples():
    assert taught(calibrated=False).gauge.camera.tilt == pytest.approx(9, abs=3)


def test_an_added_class_keeps_the_others_faces_and_rules_and_all_outlast_the_file(tmp_path):
    first = occam.train_job({"bracket": shown()["bracket"]}, calibration=CAMERA).with_rules("strangers = true")
    occam.train_job({"cross": shown()["cross"]}, base=first).save(tmp_path / "both.occam")
    job = occam.load_model(tmp_path / "both.occam")
    assert (job.rules, only(Plate(bracket(notch=BITE)), job).faults[0].kind) == ("strangers = true", "missing")
    assert only(Plate(cross(), 9, thickness=10), job).table.x == pytest.approx(9, abs=0.2)


def test_the_search_by_blocks_finds_what_a_full_search_does():
    random = np.random.default_rng(0)
    turns, places = random.uniform(0, 7, (2, 300)), random.normal(0, 2, (2, 300, 2)).cumsum(axis=1)
    outline, edges = (
        np.column_stack([own, np.cos(turn), np.sin(turn), np.zeros((300, 4))]).astype("f4")
        for own, turn in zip(places, turns, strict=True)
    )
    found = posing.match(outline, posing.flat_pose(0, 0, 0), np.array([0, 0, 1e3]), edges[:, :5].T.copy())
    apart = np.where(
        outline[:, 2:4] @ edges[:, 2:4].T > 0.55, np.linalg.norm(outline[:, None, :2] - edges[:, :2], axis=2), 99
    )
    near = apart.min(axis=1) < 40
    assert near.sum() > 100
    assert apart[near, found.partners[near]] == pytest.approx(apart[near].min(axis=1), abs=0.1)
