"""A pretrained network in ONNX, which embeds an object's picture."""

from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import read_bytes
from occam.shared.limits import MAX_MODEL_BYTES

CROP_SIDE = 224
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


class Backbone(msgspec.Struct, frozen=True, dict=True):
    """An ONNX network, kept inside the model. It takes 1 x 3 x height x width, normalised as for ImageNet."""

    name: str
    network: bytes

    @classmethod
    def read(cls, path: Path) -> "Backbone":
        """Read a network's file, and check that it runs."""
        backbone = cls(path.name, read_bytes(path, MAX_MODEL_BYTES // 2))
        with error_context(path):
            backbone.embed(np.zeros((8, 8), np.uint8))
        return backbone

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(self.network, options, providers=["CPUExecutionProvider"])

    def embed(self, picture: np.ndarray) -> np.ndarray:
        """Embed a grey uint8 picture as a unit vector: the network's first output, or that output's first token."""
        try:
            (pixels,) = self._session.get_inputs()
            height, width = (size if isinstance(size, int) else CROP_SIDE for size in pixels.shape[2:])
            tall, wide = (max(picture.shape) - size for size in picture.shape)
            square = np.pad(picture, [(gap // 2, gap - gap // 2) for gap in (tall, wide)], constant_values=116)
            grey = cv2.resize(square, (width, height), interpolation=cv2.INTER_CUBIC) / np.float32(255)
            output = self._session.run(None, {pixels.name: ((grey - _IMAGENET_MEAN) / _IMAGENET_SPREAD)[None]})[0]
        except ImportError as error:
            remedy = "under Python 3.12 to 3.14, pip install '.[backbone]'"
            raise OccamError(f"a backbone needs onnxruntime, which has no build for 3.15; {remedy}") from error
        except Exception as error:  # onnxruntime's errors have no narrower base.
            raise OccamError(f"not an ONNX network, in one file, for one colour picture ({error})") from error
        vector: np.ndarray = (output[0, 0] if output.ndim == 3 else output.ravel()).astype(np.float32)
        return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-6))
