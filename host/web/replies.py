"""JSON replies, encoded as the command line's are."""

import msgspec
from fastapi import Response

NOTHING = 204


def as_json(content: object, status: int = 200) -> Response:
    """A reply with any value that msgspec can encode."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def as_jpeg(content: bytes) -> Response:
    """A reply with a picture."""
    return Response(content, media_type="image/jpeg")
