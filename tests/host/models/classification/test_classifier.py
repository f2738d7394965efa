import numpy as np
import pytest
from helpers import disc, photograph
from sklearn.svm import SVC

import occam
from occam.device.simulator.hardware import simulate
from occam.host.models.classification.bow import filtered
from occam.host.models.classification.data import LabelledSample
from occam.host.models.classification.evaluation import halves
from occam.host.models.classification.features import object_features
from occam.host.models.classification.settings import CLASSIFIER_PRESETS, unfiltered
from occam.host.models.classification.svm import fit_svm
from occam.host.models.classification.training import fit_classifier
from occam.host.models.data import DataItem
from occam.shared.observation.settings import OBSERVE_PRESETS
from occam.shared.settings import choose

PAPER = CLASSIFIER_PRESETS["paper"]


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_stored_svm_predicts_as_libsvm_does(count):
    random = np.random.default_rng(count)
    classes = np.arange(200) % count
    points = random.normal(size=(count, 4))[classes] + random.normal(size=(200, 4))
    svm, _ = fit_svm(points[:90], classes[:90], np.arange(90), 3, random)
    reference = SVC(C=svm.cost, gamma=svm.gamma, class_weight="balanced").fit(points[:90], classes[:90])
    assert [svm.predict(point).winner for point in points[90:]] == reference.predict(points[90:]).tolist()


def test_the_papers_filter_keeps_the_features_within_tau_and_plain_bow_keeps_all():
    stack = photograph(disc())
    everything = occam.observe(stack, unfiltered(PAPER).observe)
    (bag,), distances = object_features(everything, PAPER), everything.features.distances
    assert len(filtered(bag, PAPER.tau)) == (distances <= 5).sum() > 0
    assert len(filtered(bag, unfiltered(PAPER).tau)) == len(distances) > 3 * (distances <= 5).sum()


def test_tau_is_widened_where_it_would_leave_too_few_features():
    observations = [occam.observe(photograph(disc(radius=25 + seed), seed=seed), "paper") for seed in range(6)]
    settings = choose(CLASSIFIER_PRESETS, "paper", ["tau=0.1"])
    samples = [LabelledSample(object_features(o, settings)[0], str(i % 2), str(i)) for i, o in enumerate(observations)]
    tau = fit_classifier(samples, settings).settings.tau
    assert max(len(filtered(each.features, 0.1)) for each in samples) < 16
    assert min(len(filtered(each.features, tau)) for each in samples) >= 16


def test_a_missing_channel_names_the_rig_setting():
    lean = occam.observe(photograph(disc()), choose(OBSERVE_PRESETS, "default", ["features.count=0"]))
    with pytest.raises(occam.OccamError, match=r"--set features\.count"):
        object_features(lean, PAPER)


def test_each_object_in_a_scene_gets_its_own_label(shown):
    found = occam.load_model(shown / "classes.occam").classify(occam.observe(simulate("horse", "mug", seed=5)))
    assert [each.label for each in sorted(found.objects, key=lambda each: each.box)] == ["horse", "mug"]


@pytest.mark.parametrize("by_object", [True, False])
def test_splits_halve_each_class_and_can_keep_objects_whole(by_object):
    listed = [DataItem(str(a), f"{a}/{b}/{c}", "", str(b)) for a, b, c in np.ndindex(3, 6, 4)]
    tests = np.array(halves(listed, by_object=by_object, splits=8, seed=0)).reshape(8, 3, 6, 4)
    assert (tests.sum(axis=(2, 3)) == 12).all()
    assert (tests.all(axis=3) == tests.any(axis=3)).all() == by_object
    assert len({test.tobytes() for test in tests}) > 4
