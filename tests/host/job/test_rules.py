import math
from functools import cache

import numpy as np
import pytest
from helpers import lines
from helpers import occam as command
from worktop import CAMERA, Plate, bracket, circle, cross, stack_of, taught

import occam
from occam.host.job.rules import read_rules

KIT = '[[expect]]\nlabel = "cross"\ncount = 1\n[[expect]]\nlabel = "bracket"\ncount = 1\n'


@cache
def scene(*, stranger=False):
    plates = Plate(bracket(), -55, 10, 30), Plate(cross(), 45, 25, 5, 10), Plate([circle(0, 0, 14)], 50, -45)
    return occam.observe(stack_of(*plates[: 2 + stranger]))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("", None),
        (KIT, None),
        (KIT.replace("count = 1", "count = [2, 3]", 1), "there must be 2 to 3 of cross, not 1"),
        ('[[expect]]\nlabel = "cross"\ncount = 1', "is counted by no rule"),
        ('others = true\n[[expect]]\nlabel = "cross"\ncount = 1', None),
        (KIT + "region_mm = [-100, -50, 100, 100]", None),
        (KIT + "region = [240, 0, 240, 360]", "in the region [240, 0, 240, 360], not 0"),
        (KIT + "angle = [25, 35]\nturned_over = false\nlength = [71, 73]\nholes = [[9, 11], [7, 9]]", None),
        (KIT + "angle = [170, -170]", "degrees, not 170 to -170"),
        ('[[expect]]\nlabel = "cross"\nangle = [90, 100]', None),
        (KIT + "turned_over = true", "is not turned over"),
        (KIT + "width = [40, 44]", "mm, not 40 to 44"),
        (KIT + "holes = [[9, 11], [7, 9], [1, 2]]", "hole 3 that cannot be measured"),
    ],
)
def test_a_failed_answer_says_which_rule_failed(rules, message):
    answer = taught().with_rules(rules).run(scene())
    assert answer.passed == (message is None)
    assert any(message in each.message for each in answer.failures) if message else answer.failures == []


def test_strangers_fail_unless_they_are_allowed():
    assert [each.cause for each in taught().run(scene(stranger=True)).failures] == ["stranger"]
    assert taught().with_rules("strangers = true").run(scene(stranger=True)).passed


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('[[expect]]\nlabel = "cros"', "knows only bracket, cross"),
        (KIT + "cuont = 2", "cuont"),
        (KIT + "length = [5, 4]", "low to high"),
        (KIT.replace("1", "-1"), "negative"),
        ("tolerance_mm = nan", "tolerance_mm"),
        ("#" * 70_000, "limit"),
    ],
)
def test_bad_rules_are_refused(rules, message):
    with pytest.raises(occam.OccamError, match=message):
        taught().with_rules(rules)


def test_rules_in_millimetres_are_never_judged_without_a_calibration():
    with pytest.raises(occam.OccamError, match="calibration"):
        taught(calibrated=False).with_rules(KIT + "length = [1, 99]").run(scene())


def test_the_commands_give_a_job_rules_and_a_pick_point_that_follows_the_object(tmp_path):
    job, rules = tmp_path / "job.occam", tmp_path / "rules.toml"
    taught().save(job)
    rules.write_bytes("\ufeff# For the left cell\r\nstrangers = true\r\n".encode())
    command("rules", job, rules)
    occam.write_stack(stack_of(Plate(bracket())), tmp_path / "shown")
    x, y = CAMERA.to_pixels(np.array([10, -12, 6]))[0]
    command("pick", job, tmp_path / "shown", "--at", f"{x},{y}", "--angle", 90, "--width", 24, "--finger", 6)
    assert "# For the left cell" in command("rules", job).stdout
    plate = Plate(bracket(), -20, 10, 90, flipped=True)
    for name, plates in [("alone", [plate]), ("crowded", [plate, Plate([circle(0, 0, 13)], 24, 0)])]:
        occam.write_stack(stack_of(*plates), tmp_path / "new" / name)
    picks = [
        next(each["pick"] for each in own["objects"] if each["pick"])
        for own in lines(command("run", job, tmp_path / "new", "--json"))
    ]
    assert [each["clear"] for each in picks] == [True, False]
    assert (picks[0]["x"], picks[0]["y"], math.remainder(picks[0]["angle"], 180)) == pytest.approx((-8, 0, 0), abs=0.4)


def test_an_empty_file_does_not_take_the_rules_away(tmp_path):
    (tmp_path / "rules.toml").touch()
    with pytest.raises(occam.OccamError, match="is empty"):
        read_rules(tmp_path / "rules.toml")
