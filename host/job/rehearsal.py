"""Runs a job on a made-up scene, so that loading and compiling do not make its first real answer late."""

from contextlib import suppress

import numpy as np

from occam.host.job.calibration.camera import Calibration
from occam.host.job.job import Job
from occam.shared.contours.chains import Contours
from occam.shared.errors import OccamError
from occam.shared.image import to_jpeg
from occam.shared.observation.channels import PreviewChannel
from occam.shared.observation.observation import Observation
from occam.shared.stack import Capture


def rehearse(job: Job, calibration: Calibration | None) -> None:
    """Inspect one of its views as it was taught, and stretched beside a stranger.

    Refuses a calibration that is unfit.
    """
    job.gauge_for(calibration)
    view, shape = job.views[0][1], calibration.size[::-1] if calibration else job.shape or (480, 640)
    starts = np.flatnonzero(np.diff(view.chain, prepend=-1, append=-2))

    def drawn(stretch: tuple[float, float], shift: float) -> Contours:
        points = view.points[:, :2] * stretch * job.unit + np.multiply(shape[::-1], (shift, 0.5))
        pixels = np.clip(points, 0, np.subtract(shape[::-1], 1)).astype(np.int32)
        return Contours(shape, pixels, starts, np.full(len(starts) - 1, 255, np.uint8), "shadows")

    preview = {PreviewChannel.NAME: to_jpeg(np.zeros(shape, np.uint8), longest_side=320, quality=50)}
    for scene in (drawn((1, 1), 0.5), drawn((1.07, 0.97), 0.4).joined([drawn((0.3, 0.6), 0.8)])):
        with suppress(OccamError):
            job.inspect(Observation((), Capture(), job.settings.observe, scene, preview), None, calibration)
