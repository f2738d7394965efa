"""The largest inputs that are accepted. docs/files.md lists them for users."""

MAX_PIXELS = 64_000_000
MAX_SIDE = 16_384
MAX_FLASHES = 256
MAX_CONTOUR_POINTS = 2_000_000
MAX_FEATURES = 50_000
MAX_OBSERVATION_BYTES = 16 << 20
MAX_MODEL_BYTES = 1 << 30
MAX_TEXT_BYTES = 256 << 20
