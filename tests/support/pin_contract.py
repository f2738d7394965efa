"""What every back end for pins must do. A `board` fixture gives `claim` and `level`, or `listen` and `drive`."""

import threading
import time
from contextlib import closing

import pytest

from occam.device.flash_controller.lines import Lines


class OutputContract:
    def test_lines_start_inactive_whatever_their_polarity(self, board):
        with closing(Lines(board.claim, {"enable": 1, "reset": 2}, {"reset"})):
            assert (board.level(1), board.level(2)) == (False, True)

    def test_each_write_reaches_its_own_pin_alone(self, board):
        with closing(board.claim({1: False, 2: True})) as pins:
            for pin, high, levels in [(1, True, [1, 1]), (2, False, [1, 0]), (1, False, [0, 0])]:
                pins.write(pin, high)
                assert [board.level(each) for each in (1, 2)] == levels

    def test_closing_puts_the_led_out_may_be_repeated_and_frees_the_pins(self, board):
        for _ in range(2):
            lines = Lines(board.claim, {"enable": 1}, ())
            lines.set("enable", True)
            assert board.level(1)
            lines.close()
            lines.close()
            assert not board.level(1)


class InputContract:
    def test_changes_wait_their_turn_with_their_times(self, board):
        with closing(board.listen(4)) as pin:
            before = time.monotonic()
            for high in (True, False, True):
                board.drive(4, high)
                time.sleep(0.05)
            times, levels = zip(*(pin.next_change(5) for _ in range(3)), strict=True)
        assert levels == (True, False, True)
        assert before <= times[0] < times[1] - 0.01 < times[2] - 0.02 < time.monotonic()

    def test_a_wait_ends_by_its_timeout_or_with_a_change(self, board):
        with closing(board.listen(5)) as pin:
            assert pin.next_change(0.01) is None
            later = threading.Timer(0.05, board.drive, (5, True))
            later.start()
            assert pin.next_change(20) == (pytest.approx(time.monotonic(), abs=20), True)
            later.join()
