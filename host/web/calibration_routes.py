"""The API for calibrating a live rig."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from fastapi import APIRouter, Response
from pydantic import Field

from occam.host.job.calibration.board import Board
from occam.host.job.calibration.fitting import MOST_VIEWS, fit_calibration, tie_robot
from occam.host.web.pictures import data_url
from occam.host.web.replies import NOTHING, as_json
from occam.host.web.workbench import RigChoice, Workbench
from occam.shared.errors import OccamError, error_context
from occam.shared.image import GREEN, in_colour, to_jpeg

_SHOWN_SIDE = 400


class BoardChoice(RigChoice):
    """A request about a chessboard, as for `occam calibrate`."""

    board: str = "9x6"
    square: float = 15.0
    thickness: Annotated[float, Field(ge=0, le=100)] = 0.0


class Touches(RigChoice):
    """Rows of a point's x and y on the table, and in a robot's frame."""

    touches: list[tuple[float, float, float, float]]


class _View(NamedTuple):
    corners: np.ndarray
    shape: tuple[int, int]
    picture: str


def calibration_routes(bench: Workbench) -> APIRouter:
    """The routes under `/api/calibration`."""
    routes, registry = APIRouter(prefix="/api/calibration", tags=["Calibration"]), bench.agent.registry
    views = defaultdict[str, list[_View]](list)

    @routes.get("")
    def standing(rig: str = "") -> Response:
        """The rig's `calibration` in words, or null; and pictures of the `views` that wait to make a new one."""
        own = registry.calibration(rig := bench.rig(rig))
        return as_json({"calibration": own and str(own), "views": [each.picture for each in views[rig]]})

    @routes.get("/board")
    def printed(board: str = "9x6", square: float = 15.0) -> Response:
        """A board to print, as PDF."""
        with tempfile.TemporaryDirectory() as folder:
            Board.of(board, square).save(path := Path(folder, "board.pdf"))
            return Response(path.read_bytes(), media_type="application/pdf")

    @routes.post("/views", status_code=201)
    def capture(choice: BoardChoice) -> None:
        """Capture a view of the board. The first must lie flat."""
        rig, board = bench.rig(choice.rig), Board.of(choice.board, choice.square)
        if len(views[rig]) >= MOST_VIEWS:
            raise OccamError("that is enough views; calibrate, or start again")
        picture = bench.agent.remote(rig).stack().picture
        with error_context("that picture"):
            corners = board.find(picture)
        page = in_colour(picture)
        for x, y in corners.round().astype(int).tolist():
            cv2.circle(page, (x, y), max(page.shape) // 130, GREEN, cv2.FILLED)
        shown = data_url(to_jpeg(page, longest_side=_SHOWN_SIDE, quality=80))
        views[rig].append(_View(corners, (picture.shape[0], picture.shape[1]), shown))

    @routes.delete("/views", status_code=NOTHING)
    def start_again(rig: str = "") -> None:
        """Drop the views."""
        views.pop(bench.rig(rig), None)

    @routes.post("", status_code=NOTHING)
    def calibrate(choice: BoardChoice) -> None:
        """Calibrate from the views, and keep that with the rig."""
        rig, board = bench.rig(choice.rig), Board.of(choice.board, choice.square)
        own = views[rig]
        if any((len(each.corners), each.shape) != (len(board.points), own[0].shape) for each in own):
            raise OccamError("the board or the picture's size has changed between the views; start again")
        fit_calibration([each.corners for each in own], own[0].shape if own else (1, 1), board, choice.thickness).save(
            registry.calibration_file(rig)
        )
        del views[rig]

    @routes.put("/robot", status_code=NOTHING)
    def tie(request: Touches) -> None:
        """Tie a robot's frame to the rig's calibration."""
        if not (own := registry.calibration(rig := bench.rig(request.rig))):
            raise OccamError("calibrate the rig first")
        tie_robot(own, request.touches).save(registry.calibration_file(rig))

    return routes
