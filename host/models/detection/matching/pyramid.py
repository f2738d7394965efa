"""One sample's edges and fields at each zoom, computed once and shared between scales and models."""

from collections.abc import Hashable
from typing import cast

import numpy as np

from occam.host.models.detection.matching.edges import Edges, edges_of, fine_edges_of
from occam.host.models.detection.matching.histograms import cells_of, tiles_of
from occam.host.models.detection.matching.matcher import Matcher
from occam.shared.contours.settings import CannySettings
from occam.shared.image import resize
from occam.shared.io.samples import Sample


class EdgePyramid:
    """A sample, and a cache of what has been worked out for it."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._edges: dict[tuple[float, CannySettings], Edges] = {}
        self._fine_edges: dict[tuple[float, CannySettings], Edges] = {}
        self._fields: dict[tuple[Hashable, float, CannySettings], object] = {}
        self._tiles: dict[float, np.ndarray] = {}
        self._histograms: dict[tuple[float, float], np.ndarray] = {}

    def edges(self, zoom: float, canny: CannySettings) -> Edges:
        """The edges of the sample enlarged by `zoom`."""
        if (zoom, canny) not in self._edges:
            self._edges[zoom, canny] = edges_of(self.sample, zoom, canny)
        return self._edges[zoom, canny]

    def field[Field](self, matcher: Matcher[Field], zoom: float, canny: CannySettings) -> Field:
        """The matcher's field of those edges."""
        if (matcher, zoom, canny) not in self._fields:
            self._fields[matcher, zoom, canny] = matcher.field(self.edges(zoom, canny))
        return cast(Field, self._fields[matcher, zoom, canny])

    def fine_edges(self, zoom: float, canny: CannySettings) -> Edges:
        """The same for fitting an outline to."""
        if not isinstance(self.sample, np.ndarray):
            return self.edges(zoom, canny)
        if (zoom, canny) not in self._fine_edges:
            self._fine_edges[zoom, canny] = fine_edges_of(self.sample, zoom, canny)
        return self._fine_edges[zoom, canny]

    def histograms(self, zoom: float, pitch: float) -> np.ndarray:
        """A photograph's, enlarged by `zoom`, in cells that are `pitch` tiles apart."""
        if zoom not in self._tiles:
            picture = cast(np.ndarray, self.sample)
            self._tiles[zoom] = tiles_of(picture if zoom == 1 else resize(picture, zoom, blurred_later=True))
        if (zoom, pitch) not in self._histograms:
            self._histograms[zoom, pitch] = cells_of(self._tiles[zoom], pitch)
        return self._histograms[zoom, pitch]
