"""JSON replies, encoded as the command line's are."""

import msgspec
from fastapi import Response

NOTHING = 204


def as_json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def as_jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")
