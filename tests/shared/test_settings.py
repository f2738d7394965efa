import pytest
from machine import ROOT

from occam import OccamError
from occam.host.models.classification.settings import CLASSIFIER_PRESETS
from occam.host.models.detection.settings import DETECTOR_PRESETS
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.settings import choose, flatten


def test_changes_reach_nested_and_listed_settings():
    settings = choose(DETECTOR_PRESETS, "paper", ["observe.canny.low = 7", "sigmas=1, 2", "refine=false"])
    assert (settings.observe.canny.low, settings.sigmas, settings.refine) == (7, (1, 2), False)
    assert settings.rounds == DETECTOR_PRESETS["paper"].rounds


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("round=5", "did you mean rounds"),
        ("rounds", "needs a value"),
        ("rounds=0", "rounds cannot be '0'"),
        ("rounds=many", "rounds cannot be 'many'"),
        ("ramp=nan", "ramp"),
        ("tau=9", "tau does nothing with matcher=planes; it needs matcher=nearest, as in the paper preset"),
        ("lambdas=1,2", "lambdas does nothing"),
        ("smoothing=3", "smoothing does nothing"),
        ("sigmas=1,nan", "sigmas"),
    ],
)
def test_a_bad_change_names_the_setting(change, message):
    with pytest.raises(OccamError, match=message):
        choose(DETECTOR_PRESETS, "default", [change])


@pytest.mark.parametrize("presets", [OBSERVE_PRESETS, CLASSIFIER_PRESETS, DETECTOR_PRESETS])
def test_the_manual_lists_every_setting_with_its_values(presets):
    def shown(value):
        if isinstance(value, tuple):
            return ",".join(map(shown, value))
        return f"{value:g}" if isinstance(value, float) else str(value).lower()

    manual, (default, paper) = (ROOT / "docs/settings.md").read_text(), map(flatten, presets.values())
    for key in default | paper:
        if not key.startswith("observe."):
            assert f"| `{key}` | {shown(default.get(key, '-'))} | {shown(paper.get(key, '-'))} |" in manual


def test_each_method_refuses_the_others_settings_unless_it_is_chosen_too():
    for presets, preset, change in (
        (DETECTOR_PRESETS, "paper", "positives=9"),
        (CLASSIFIER_PRESETS, "paper", "rotation=true"),
        (CLASSIFIER_PRESETS, "default", "tau=3"),
    ):
        with pytest.raises(OccamError, match="does nothing"):
            choose(presets, preset, [change])
    mixed = choose(DETECTOR_PRESETS, "default", ["tau=9", "matcher=nearest"])
    assert (mixed.tau, mixed.rounds) == (9, 300)


def test_keywords_are_checked_like_text():
    settings = choose(DETECTOR_PRESETS, "paper", {"sigmas": [1, 2], "refine": False, "observe": {"canny": {"low": 7}}})
    assert settings == choose(DETECTOR_PRESETS, "paper", ["observe.canny.low=7", "sigmas=1,2", "refine=false"])
    with pytest.raises(OccamError, match="did you mean rounds"):
        choose(DETECTOR_PRESETS, "paper", {"round": 5})
