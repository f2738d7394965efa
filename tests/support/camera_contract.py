"""What every camera back end must do. A `world` fixture gives `open(**config)`, `show(picture)` and `unplug()`."""

import time
from contextlib import closing, suppress

import numpy as np
import pytest

from occam.device.capture.camera import CameraError

REGION = (0, 0, 64, 48)


def picture(seed):
    return np.random.default_rng(seed).integers(0, 256, (48, 64), np.uint8)


def opened(world, **config):
    camera = world.open(**{"region": REGION} | config)
    camera.expose(2000, 0)
    return closing(camera)


def take(camera):
    camera.trigger()
    return camera.read(5)


class CameraContract:
    def test_each_frame_shows_only_what_was_there_since_its_trigger_and_stays_the_callers(self, world):
        with opened(world) as camera:
            frames = []
            for seed in range(12):
                time.sleep(0.01 * (seed % 5))
                world.show(picture(seed))
                frames.append(take(camera))
        for seed, frame in enumerate(frames):
            assert frame.complete
            assert frame.number == frames[0].number + seed
            assert np.array_equal(frame.pixels, picture(seed))

    def test_nothing_comes_without_a_trigger(self, world):
        with opened(world) as camera:
            assert [camera.read(0), camera.read(0.1)] == [None, None]

    def test_the_next_frame_has_a_new_exposure(self, world):
        with opened(world) as camera:
            for exposure_us in (1000, 3000):
                camera.expose(exposure_us, 0)
                assert take(camera).exposure_us == pytest.approx(exposure_us, rel=0.05)

    def test_a_region_sets_the_frames_size(self, world):
        with opened(world, region=(8, 4, 32, 16)) as camera:
            assert take(camera).pixels.shape == (16, 32)

    def test_an_unplugged_camera_neither_hangs_nor_invents_a_frame_and_closes_twice(self, world):
        with opened(world) as camera:
            world.unplug()
            with suppress(CameraError):
                camera.trigger()
                assert camera.read(0.2) is None
            camera.close()


class ChosenBySerial:
    def test_a_wrong_serial_is_told_the_right_one(self, world):
        with pytest.raises(CameraError, match=f"found: .*{world.serial}"):
            world.open(serial="absent")
        with opened(world, serial=world.serial) as camera:
            assert take(camera).complete


class Triggered:
    def test_sixteen_bits_and_binning(self, world):
        with opened(world, bits=16, binning=2) as camera:
            world.show(picture(1))
            pixels = take(camera).pixels
        assert pixels.dtype == np.uint16
        assert np.array_equal(pixels, picture(1) * np.uint16(257))

    def test_a_size_that_the_camera_lacks_is_named(self, world):
        with pytest.raises(CameraError, match="Width"):
            world.open(region=(0, 0, 16000, 48))
        with opened(world) as camera:
            assert take(camera).complete
