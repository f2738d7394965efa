import cv2
import numpy as np
import pytest
from helpers import agreement, altered, disc, photograph, printed, rim, ring

import occam
from occam.device.simulator.hardware import capture_scene
from occam.device.simulator.optics import Layer, LayeredScene
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.cleanup import clean_up
from occam.shared.contours.photometry import Photometry, measure_photometry
from occam.shared.contours.shadows import find_shadows
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.settings import choose

PAPER = OBSERVE_PRESETS["paper"].contours
both_presets = pytest.mark.parametrize("preset", list(OBSERVE_PRESETS))


def plain_confidence(stack, found, settings):
    """The method in floating point, on whole frames."""

    def smooth(plane):
        return cv2.GaussianBlur(plane, (3, 3), 0) if settings.adapt else plane

    def gradient(plane):
        return np.dstack([cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)])

    share, gloss = 0.25 if settings.adapt else 0.2, 0
    for index, own in enumerate(found.rings):
        lit = np.maximum(stack.frames[own] - stack.dark.astype(float), 0) * found.gains[own, None, None]
        full = lit.max(axis=0)
        noise = np.sqrt(found.noise[0] + found.noise[1] * (full + stack.dark))
        ratios = (lit + 2 * noise) / (full + 2 * noise)
        vectors = balance = 0
        for ratio, towards in zip(ratios, unit_vectors(np.array([stack.flashes[i].angle for i in own])), strict=True):
            vectors = vectors + smooth(np.maximum(gradient(ratio) @ towards, 0))[..., None] * towards / max(len(own), 3)
            balance = balance + smooth(1 - ratio)[..., None] * towards / max(len(own), 3)
        if index == 0:
            total, doubt = vectors, settings.adapt * 0.4 * noise / (full + 2 * noise)
            steepness = np.linalg.norm(gradient(full), axis=2)
            across, contrast = (
                gradient(full) / (steepness[..., None] + 1e-9),
                steepness / (4 * smooth(full) + stack.white / 32),
            )
        change = np.dstack([(gradient(balance[..., axis].copy()) * across).sum(axis=2) for axis in range(2)])
        if index == 0:
            narrowest = change
            continue
        leeway = 1.5 * stack.flashes[own[0]].baseline_mm / stack.flashes[found.rings[index - 1][0]].baseline_mm
        trust = np.clip(leeway * (total * vectors).sum(axis=2) / ((vectors**2).sum(axis=2) + 1e-9), 0, 1)
        total = (1 - share) * total + share * trust[..., None] * vectors
        if index == 1 and settings.adapt:
            size = np.linalg.norm(change, axis=2) + 1e-9
            agreed = np.minimum(size, leeway * (change * narrowest).sum(axis=2) / size) - 2 * doubt
            gloss = 0.15 * np.clip((agreed - 0.03) / 0.1, 0, 1) * np.maximum(contrast - 0.1, 0)
    return np.clip((np.linalg.norm(total, axis=2) + gloss - doubt) / settings.full_drop * 255, 0, 255)


@both_presets
@pytest.mark.parametrize("seed", range(10))
def test_the_tiled_fixed_point_kernel_equals_the_method_written_plainly(preset, seed):
    random, settings = np.random.default_rng(seed), OBSERVE_PRESETS[preset].contours
    rings = [ring(random.integers(2, 17), 10 * 2**index, random.uniform(0, 90)) for index in range(1 + seed % 3)]
    flashes, shape, stretch = sum(rings, []), random.integers(20, 150, 2), random.choice([1, 257])  # noqa: RUF017
    kind = np.uint8 if stretch == 1 else np.uint16
    frames = (random.integers(60, 256, (len(flashes), *shape)) * stretch).astype(kind)
    stack = occam.Stack(frames, flashes, (random.integers(0, 80, shape) * stretch).astype(kind))
    gains = random.uniform(0.8, 1.2, len(flashes))
    found = Photometry(gains, Photometry.assumed(stack).rings, (2.0 * stretch**2, 0.05 * stretch), [])

    confidence = find_shadows(stack, found, settings)

    error = np.abs(confidence - plain_confidence(stack, found, settings))[2:-2, 2:-2] * settings.full_drop
    assert confidence.mean() > 3
    assert error.mean() < 2
    assert error.max() < 10


def test_the_survey_measures_the_sensors_noise_and_the_leds():
    stack = altered(photograph(disc(), [ring()], ambient=0), lambda frame, index: frame // (2 if index == 3 else 1))
    found = measure_photometry(stack)
    assert found.noise[0] + 60 * found.noise[1] == pytest.approx(0.6**2 + 60 / 40, rel=0.25)
    assert found.gains == pytest.approx([1, 1, 1, 2], rel=0.05)


def test_the_papers_clean_up_thresholds_closes_and_drops_small_pieces():
    confidence = np.zeros((20, 130), np.uint8)
    confidence[2, 5:125], confidence[2, 60] = 101, 0
    confidence[8, 5:125] = 100
    confidence[14, 5:104] = 255
    assert clean_up(confidence, PAPER).tolist() == [2 * 130 + x for x in range(5, 125)]


@both_presets
@pytest.mark.parametrize("rings", [[ring()], [ring(3, first=20)], [ring(16)], [ring(6, 30), ring(5, 12, 7)]])
def test_a_disc_gives_its_rim_and_the_print_gives_nothing(preset, rings):
    contours = occam.find_contours(photograph(disc(), rings), preset)
    assert agreement(contours.mask, rim(disc())) > 0.98
    assert contours.mask.sum() < 1.1 * rim(disc()).sum()


@both_presets
def test_flat_print_has_no_contours(preset):
    assert not occam.find_contours(photograph(np.zeros((240, 320), bool)), preset).mask.any()


@both_presets
def test_the_near_side_faces_the_object_at_its_outline_and_at_its_hole(preset):
    washer = disc() & ~disc(radius=30)
    contours = occam.find_contours(photograph(washer), preset)
    x, y = np.rint(contours.points + 5 * unit_vectors(contours.near_side)).astype(int).T
    assert washer[y, x].mean() > 0.98


def test_a_step_too_shallow_for_the_inner_ring_is_found_with_the_outer():
    stack = photograph(disc(), [ring(4, 4), ring(4, 60)], depth_mm=820)
    assert agreement(occam.find_contours(stack).mask, rim(disc())) > 0.95


def test_all_rings_keep_the_shallow_step_and_leave_out_the_wires_detached_shadow():
    white, wire = np.ones((240, 320), np.float32), np.zeros((240, 320), bool)
    wire[:, 40:49] = True
    layers = [Layer(white, white, 900), Layer(disc() * white, white, 820), Layer(wire * white, white * 0.3, 500)]
    stack = capture_scene(LayeredScene(layers, 10), np.random.default_rng(0), [ring(4, 6), ring(4, 24), ring(4, 90)])
    true = rim(disc()) | rim(wire)
    together, *alone = (
        agreement(occam.find_contours(stack, choose(OBSERVE_PRESETS, "default", [f"contours.ring={n}"])).mask, true)
        for n in range(4)
    )
    assert together > 0.98
    assert max(alone[0], alone[2]) < 0.9


def test_a_crease_is_not_a_depth_edge():
    def turn_the_right_half_away(frame, index):
        flash = stack.flashes[index]
        frame[:, 160:] = frame[:, 160:] * (
            1 + (index >= 0) * 0.003 * flash.baseline_mm * np.cos(np.radians(flash.angle))
        )
        return frame

    stack = photograph(disc(centre=(70, 120)), [ring(4, 12), ring(4, 30), ring(4, 75)], ambient=0)
    assert not occam.find_contours(altered(stack, turn_the_right_half_away)).mask[:, 150:].any()


def metal_plate(mask):
    """3 mm thick and ten times as bright as its table, with a highlight that moves with the flash."""
    random, flashes = np.random.default_rng(0), [*ring(4, 30), *ring(4, 75)]
    table = Layer(np.ones(mask.shape, np.float32), printed(mask.shape, random) * np.float32(0.03), 340.0)
    rows, columns, frames = *np.indices(mask.shape, np.float32), []
    for flash in flashes:
        x, y = (160, 120) + 0.47 * flash.baseline_mm * unit_vectors(np.array(flash.angle))
        gloss = 0.04 + 0.22 / (1 + ((columns - x) ** 2 + (rows - y) ** 2) / 120**2) ** 2
        plate = Layer(mask.astype(np.float32), gloss.astype(np.float32), 337.0)
        frames.append(LayeredScene([table, plate], 0).expose(flash, random))
    return occam.Stack(np.stack(frames), flashes)


def test_a_thin_bright_plate_on_a_dark_table_keeps_its_outline_and_raises_no_flag():
    washer = disc(centre=(210, 130)) & ~disc(centre=(210, 130), radius=30)
    contours = occam.find_contours(metal_plate(washer))
    assert agreement(contours.mask, rim(washer)) > 0.95
    assert not contours.quality


def test_a_still_part_that_clips_under_uneven_leds_is_not_motion():
    def outshine(frame, index):
        frame = cv2.multiply(frame, 1 - 0.25 * (index % 2 == 1 and index > 0))
        frame[disc(radius=30) & (index >= 0)] = 255
        return frame

    assert not occam.find_contours(altered(photograph(disc(radius=30)), outshine)).quality


def test_the_order_of_the_frames_does_not_matter():
    stack, order = photograph(disc()), np.random.default_rng(0).permutation(8)
    shuffled = occam.Stack(stack.frames[order], [stack.flashes[index] for index in order], stack.ambient)
    assert np.array_equal(occam.find_contours(shuffled).points, occam.find_contours(stack).points)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame, index: cv2.circle(frame, (30 + 35 * index, 30), 9, 255, -1) if index >= 0 else frame,
        lambda frame, index: cv2.multiply(frame, 0.6) if index % 3 == 0 else frame,
        lambda frame, index: frame // 6,
        lambda frame, index: np.rint(255 * (frame / 255) ** (1 / 2.2)).astype(np.uint8),
    ],
    ids=["highlights", "uneven-leds", "dark", "gamma"],
)
def test_hard_light_leaves_the_contours_alone(change):
    assert agreement(occam.find_contours(altered(photograph(disc(), ambient=3), change)).mask, rim(disc())) > 0.97


def test_soft_shadows_in_a_large_picture_give_one_thin_line_in_the_right_place():
    stack = altered(photograph(disc()), lambda frame, _: cv2.resize(frame, (2563, 1922))[:1921, :2561])
    contours = occam.find_contours(stack)
    assert contours.mask.shape == (1921, 2561)
    assert np.linalg.norm(contours.points - (1285, 965), axis=1) == pytest.approx(482, abs=16)
    assert 0.85 < len(contours.points) / (2 * np.pi * 482) < 1.05


@both_presets
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2, 3), (53, 2), (31, 67)])
def test_tiny_and_odd_sizes_give_a_result(preset, shape):
    frames = np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8)
    assert occam.observe(occam.Stack(frames, ring()), preset).contours.mask.shape == shape


def test_a_poor_capture_says_so():
    stack = photograph(disc())
    for flags, spoil in {
        (): lambda frame, _: frame,
        ("clipped",): lambda frame, _: cv2.multiply(frame, 5),
        ("too_dark",): lambda frame, _: frame // 20,
        ("weak_flash",): lambda frame, _: frame // 10 + 150,
    }.items():
        assert tuple(occam.observe(altered(stack, spoil)).quality) == flags


def test_a_dead_led_is_named_and_done_without():
    stack = photograph(disc())
    contours = occam.find_contours(altered(stack, lambda frame, index: stack.ambient if index == 1 else frame))
    assert "90 degrees and 12 mm" in contours.quality["dead_led"]
    assert agreement(contours.mask, rim(disc())) > 0.9
