import cv2
import numpy as np
import pytest
from helpers import lines
from helpers import occam as command
from worktop import CAMERA, Plate, board_picture, board_pictures, bracket, camera_at, stack_of, taught

import occam
from occam.host.job.calibration.board import Board


@pytest.mark.parametrize(("tilt", "distortion"), [(0, 0.0), (20, 0.0), (12, -0.25)])
def test_the_table_is_measured_through_a_tilted_and_distorted_lens(tilt, distortion):
    true = camera_at(tilt, distortion=distortion)
    found = occam.calibrate(board_pictures(true), "9x6", 15)
    for height in (0, 15):
        places = np.random.default_rng(0).uniform(-1, 1, (50, 2)) * (95, 65)
        pixels = true.to_pixels(np.column_stack([places, np.full(50, height)]))
        assert np.abs(found.to_table(pixels, height) - places).max() < 0.3
    assert (found.tilt, found.error_mm) == (pytest.approx(tilt, abs=0.5), pytest.approx(0, abs=0.15))


def test_too_few_or_too_alike_views_are_refused_with_advice():
    flat = [board_picture(CAMERA, (0, 0, 7 * n), (3 * n, 0, 0)) for n in range(6)]
    for pictures, message in [
        (board_pictures()[:2], "give 4 to"),
        (flat, "too alike"),
        ([np.full_like(flat[0], 99), *flat], "first sample"),
        ([*board_pictures(), cv2.resize(flat[0], (640, 480))], "size"),
    ]:
        with pytest.raises(occam.OccamError, match=message):
            occam.calibrate(pictures)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_robots_frame_is_tied_from_touches_and_given_in_answers(mirrored):
    def robot(x, y):
        point = (400 - 90j) + complex(x, -y if mirrored else y) * np.exp(0.5j)
        return point.real, point.imag

    touches = [(x, y, *robot(x, y)) for x, y in [(-60, 37.5), (60, 37.5), (0, -37.5)]]
    (found,) = taught().run(stack_of(Plate(bracket(), 20, 5, 40)), calibration=occam.tie_robot(CAMERA, touches)).objects
    assert (found.table.robot.x, found.table.robot.y) == pytest.approx(robot(found.table.x, found.table.y), abs=0.01)
    assert found.table.robot.angle == pytest.approx(np.degrees(0.5) + (-40 if mirrored else 40), abs=0.3)
    for wrong, message in [
        (touches[:2], "three"),
        ([(n, n, n, n) for n in range(3)], "one line"),
        ([*touches, (0, 0, 0, 0)], "from any fit"),
    ]:
        with pytest.raises(occam.OccamError, match=message):
            occam.tie_robot(CAMERA, wrong)


def test_the_commands_go_from_photographs_to_millimetres(tmp_path):
    (tmp_path / "boards").mkdir()
    for number, picture in enumerate(board_pictures(), 8):
        cv2.imwrite(tmp_path / f"boards/IMG_{number}.png", picture)
    file, job = tmp_path / "rig.toml", tmp_path / "job.occam"
    assert "error 0.0" in command("calibrate", tmp_path / "boards", "-o", file, "--board", "9x6", "--square", 15).stdout
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    taught(calibrated=False).save(job)
    for name, x in [("a", -30), ("b", 30)]:
        occam.write_stack(stack_of(Plate(bracket(), x)), tmp_path / "new" / name)
    left, right = (
        each["objects"][0]["table"]
        for each in lines(command("run", job, tmp_path / "new", "--calibration", file, "--json"))
    )
    assert (right["x"] - left["x"], right["y"] - left["y"]) == pytest.approx((60, 0), abs=0.2)
    assert lines(command("run", job, tmp_path / "new/a", "--json"))[0]["objects"][0]["table"] is None
    occam.write_stack(occam.simulate("mug"), tmp_path / "large")
    assert "is for 480x360" in command("run", job, tmp_path / "large", "--calibration", file, status=2).stderr


def test_the_board_that_is_printed_is_found_and_has_its_true_size(tmp_path):
    command("calibrate", "--print", tmp_path / "board.png", "--board", "7x5", "--square", 20)
    corners = Board(7, 5, 20).find(cv2.imread(tmp_path / "board.png", cv2.IMREAD_GRAYSCALE))
    assert np.ptp(corners, axis=0) * 25.4 / 600 == pytest.approx((120, 80), abs=0.1)
