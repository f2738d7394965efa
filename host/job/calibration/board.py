"""The chessboard: printing one, and finding its corners in a picture."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from occam.shared.errors import OccamError
from occam.shared.image import resize
from occam.shared.io.files import write_atomically

_SEARCH_SIDE = 1280
_MM_PER_INCH, _MARGIN_MM = 25.4, 12


@dataclass(frozen=True)
class Board:
    """A chessboard with so many inner corners across and down, and squares of `square` mm."""

    across: int
    down: int
    square: float

    @classmethod
    def of(cls, corners: str | tuple[int, int], square: float) -> "Board":
        """From its inner corners, as "9x6" or (9, 6), and its squares' side."""
        text = corners if isinstance(corners, str) else "x".join(map(str, corners))
        counts = re.fullmatch(r"\s*(\d{1,2})\s*[x\u00d7,]\s*(\d{1,2})\s*", text, re.IGNORECASE)
        if not counts or min(map(int, counts.groups())) < 3:
            raise OccamError(f"the board cannot be {corners!r}; count its inner corners, 3 to 99 each way, as in 9x6")
        if not 0.01 <= square <= 1000:
            raise OccamError(f"a square cannot be {square:g} mm; measure one on the print")
        return cls(int(counts[1]), int(counts[2]), square)

    @property
    def points(self) -> np.ndarray:
        """The inner corners about the board's centre, row by row, as (N, 3) float32 mm."""
        down, across = np.indices((self.down, self.across)).reshape(2, -1)
        flat = np.column_stack([across - (self.across - 1) / 2, (self.down - 1) / 2 - down, 0 * down])
        return (flat * self.square).astype(np.float32)

    def find(self, picture: np.ndarray) -> np.ndarray:
        """Its inner corners in an (H, W) uint8 picture, as (N, 2) float32 px."""
        factor, counts = min(_SEARCH_SIDE / max(picture.shape), 1), (self.across, self.down)
        small = resize(picture, factor)
        for effort in (cv2.CALIB_CB_EXHAUSTIVE, cv2.CALIB_CB_NORMALIZE_IMAGE):
            found, corners = cv2.findChessboardCornersSB(small, counts, flags=cv2.CALIB_CB_ACCURACY | effort)
            if found:
                break
        else:
            advice = "show all of it, with a white margin, and count the corners where four squares meet"
            raise OccamError(f"shows no chessboard of {self.across}x{self.down} inner corners; {advice}")
        corners = ((corners.reshape(-1, 2) + 0.5) * np.divide(picture.shape, small.shape)[::-1] - 0.5).astype(
            np.float32
        )
        # The detector's own corners are only about half as precise.
        side = np.hypot(*np.diff(corners.reshape(self.down, self.across, 2), axis=1).T).min()
        reach, until = max(round(side / 3.5), 2), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.001)
        corners = cv2.cornerSubPix(
            cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1), corners, (reach, reach), (-1, -1), until
        )
        return np.asarray(corners).reshape(-1, 2)

    def save(self, path: Path) -> None:
        """Write it to print at its true size, as PDF, SVG or PNG."""
        from matplotlib.figure import Figure
        from matplotlib.patches import Rectangle

        if path.suffix.lower() not in (".pdf", ".svg", ".png"):
            raise OccamError(f"{path}: a board to print must end in .pdf, .svg or .png")
        margin = max(_MARGIN_MM, self.square)
        width, height = ((count + 1) * self.square + 2 * margin for count in (self.across, self.down))
        figure = Figure((width / _MM_PER_INCH, height / _MM_PER_INCH))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, width - margin), ylim=(-margin, height - margin))
        axes.set_axis_off()
        for x, y in np.argwhere(np.indices((self.across + 1, self.down + 1)).sum(axis=0) % 2 == 0) * self.square:
            axes.add_patch(Rectangle((x, y), self.square, self.square, facecolor="black", linewidth=0))
        caption = f"--board {self.across}x{self.down} --square {self.square:g}    Print at 100%, and measure a square."
        axes.text(0, 4 - margin, caption, fontsize=6, color="grey")
        content = io.BytesIO()
        figure.savefig(content, format=path.suffix[1:].lower(), dpi=min(600, 8000 * _MM_PER_INCH / max(width, height)))
        write_atomically(path, content.getvalue())
