"""Teaches a job's gauge from the samples that its views were learnt from."""

from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from occam.host.job.calibration.camera import Calibration
from occam.host.job.curves import curves_of
from occam.host.job.gauging.camera_guess import guess_camera, matching_points
from occam.host.job.gauging.edges import PixelEdges
from occam.host.job.gauging.gauge import MOST_SAMPLES, Gauge, GaugeSample
from occam.host.job.learning import ClassTraining, TrainingInstance
from occam.host.models.findings import UNKNOWN
from occam.shared.compute.workers import in_parallel


def teach_gauge(
    learnt: Sequence[ClassTraining], unit: float, calibration: Calibration | None, base: Gauge | None
) -> Gauge | None:
    """The gauge of the rigid classes among those `learnt`, along with the `base`'s other classes.

    `unit` is the job's, in px. With samples of several sizes there is no one camera, and so nothing new is learnt.
    """
    rigid = {
        each.taught.label: list(dict.fromkeys(each.sources))[:MOST_SAMPLES]
        for each in learnt
        if each.taught.label != UNKNOWN and not each.taught.varies
    }
    shapes = {sample.contours.shape for each in learnt for sample in each.samples}
    for shape in shapes if calibration else ():
        cast(Calibration, calibration).check_shape(shape)
    base = base and base.suited_to(calibration)
    camera = calibration or (base.camera if base else None)
    if len(shapes | ({camera.size[::-1]} if camera else set())) != 1:
        rigid = {}
    if camera is None and rigid:
        pairs = in_parallel(lambda own: matching_points([each.contours for each in own], unit), rigid.values())
        camera = guess_camera(shapes.pop(), [pair for own in pairs for pair in own])
    if camera is None:
        return None
    unit_mm = base.unit_mm if base else camera.pixel_mm * max(unit, 1)

    def sample_of(each: TrainingInstance) -> GaugeSample:
        x, y = ((curves_of(each.contours, unit).points[0, :2] - each.view.points[0, :2]) * unit).tolist()
        return GaugeSample(PixelEdges.of(each.shown.observation, unit_mm / camera.pixel_mm, each.contours), (x, y))

    samples = {label: list(map(sample_of, own)) for label, own in rigid.items()}
    new = Gauge.learn(samples, camera, unit_mm, calibrated=bool(calibration or (base and base.calibrated)))
    if base is None:
        return new
    kept = sorted(base.faces.keys() - {each.taught.label for each in learnt})
    samples, faces = {label: base.samples[label] for label in kept}, {label: base.faces[label] for label in kept}
    return replace(base, samples=samples | new.samples, faces=faces | new.faces)
