"""The messages between a rig and its readers. docs/protocol.md explains them step by step."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from occam.shared.limits import MAX_OBSERVATION_BYTES, MAX_STACK_BYTES
from occam.shared.wire import Versioned

VERSION = 1
MAX_WAIT_MS = 10_000
MAX_BATCH_BYTES = 1 << 20
MAX_BATCH_RESULTS = 4096
MAX_REQUEST_BYTES = 4096
WHEEL_PIECE_BYTES, MAX_WHEEL_BYTES = 32 << 10, 64 << 20
MAX_REPLY_BYTES = MAX_OBSERVATION_BYTES + MAX_BATCH_BYTES
MAX_TEXT = 4096
CHUNK_BYTES = 256 << 10
MAX_COMMAND_MS = 120_000
MAX_PART = 128
TRIAL_S = 600
WHEEL_NAME = r"\Aoccam_rig-[0-9][A-Za-z0-9.+!_-]{0,100}\.whl\Z"
NO_UPGRADE_SERVICE = "it has no service that installs upgrades; use a new image, or run install.sh there"
NOT_ALLOWED_TO_UPGRADE = "its owner has not allowed this host to upgrade it"
STARTING = "the rig is starting"
HOT_C, LEAST_FREE_MB = 80, 50
FOR_RESULTS, FOR_COMMANDS = b"r", b"c"
"""A rig that dials makes two connections, so that no command waits behind results. Their ids begin with these."""

type Whole = Annotated[int, Meta(ge=0, le=2**62)]
type Word = Annotated[str, Meta(max_length=64)]
type Part = Annotated[str, Meta(max_length=MAX_PART)]
type Text = Annotated[str, Meta(max_length=MAX_TEXT)]


class Cursor(msgspec.Struct, frozen=True):
    """The last result that a reader has. An epoch is one run of the device, and `seq` counts from 1 within it."""

    epoch: Word
    seq: Whole


class Verdict(msgspec.Struct, frozen=True):
    """Whether one result passed, for the rig's output pins."""

    of: Cursor
    passed: bool


class Fetch(Versioned, frozen=True, tag="fetch"):
    """Asks for what follows `after`, or with `newest` for the last of it alone. The rig spools for an `agent`.

    An agent that is `ready` runs a job on this rig, and gives its newest `verdict`. The observations' channels that are
    named in `without` are left out.
    """

    after: Cursor | None = None
    newest: bool = False
    max_bytes: Annotated[int, Meta(ge=1, le=MAX_BATCH_BYTES)] = MAX_BATCH_BYTES
    wait_ms: Annotated[int, Meta(ge=0, le=MAX_WAIT_MS)] = 1000
    agent: Word | None = None
    ready: bool = False
    verdict: Verdict | None = None
    without: tuple[Word, ...] = ()


class AskStatus(Versioned, frozen=True, tag="status"):
    """Asks for the rig's `Status`."""


class AskLogs(Versioned, frozen=True, tag="logs"):
    """Asks for the rig's recent log lines."""


class Trigger(Versioned, frozen=True, tag="trigger"):
    """Captures once, however often it is sent with this `id`; with `on_edge`, at the input pin's next edge.

    With `keep_stack` it is for set-up, and the raw frames can be asked for. It is refused unless it can begin
    `within_ms`. If `followed`, the caller is an agent that is about to fetch it, so it need not go to the card.
    `without` is as in a `Fetch`.
    """

    id: Word
    keep_stack: bool = False
    part: Part | None = None
    on_edge: bool = False
    within_ms: Annotated[int, Meta(ge=1, le=MAX_COMMAND_MS)] = MAX_COMMAND_MS
    followed: bool = False
    without: tuple[Word, ...] = ()


class Change(Versioned, frozen=True, tag="set"):
    """Applies `key=value` changes; with `reset`, after dropping all earlier ones."""

    id: Word
    changes: tuple[str, ...] = ()
    reset: bool = False


class AskChunk(Versioned, frozen=True, tag="chunk"):
    """Asks for a piece of the raw stack that the trigger with this `id` kept, from the byte `offset`."""

    id: Word
    offset: Whole


class AskPicture(Versioned, frozen=True, tag="picture"):
    """Asks for a recent result's whole picture, as a JPEG."""

    of: Cursor


class AskConfig(Versioned, frozen=True, tag="config"):
    """Asks for the text of the configuration file that the rig started with."""


class WheelPiece(Versioned, frozen=True, tag="wheel"):
    """A piece of the wheel for the upgrade with this `id`, from the byte `offset`."""

    id: Word
    offset: Annotated[int, Meta(ge=0, le=MAX_WHEEL_BYTES)]
    piece: bytes


class Upgrade(Versioned, frozen=True, tag="upgrade"):
    """Tries the wheel that was sent under this `id`. `signature` shows that an allowed host chose it."""

    id: Word
    name: Annotated[str, Meta(pattern=WHEEL_NAME)]
    signature: Word


class Settle(Versioned, frozen=True, tag="settle"):
    """Ends the trial of the upgrade with this `id`: the rig is to `keep` it, or else to go back."""

    id: Word
    keep: bool


type UpgradeCommand = WheelPiece | Upgrade | Settle
type Command = AskStatus | AskLogs | Trigger | Change | AskChunk | AskPicture | AskConfig | UpgradeCommand
type Request = Fetch | Command


class Entry(msgspec.Struct, frozen=True):
    """One capture: its encoded observation, or else why there is none. `synced` vouches for `utc_ns`.

    If a host asked for it, it has the `trigger`'s id, the caller's `part`, and whether it is only for `setup`.
    """

    seq: Whole
    source: Text
    observation: bytes | None = None
    error: Text | None = None
    utc_ns: Whole = 0
    monotonic_ns: Whole = 0
    synced: bool = False
    trigger: Word | None = None
    part: Part | None = None
    setup: bool = False


class UpgradeProgress(msgspec.Struct, frozen=True):
    """How the rig's latest upgrade stands, and the last that its installer `said`."""

    id: Word
    stage: Literal["preparing", "trial", "kept", "undone"]
    said: Text = ""


class Status(msgspec.Struct, frozen=True, kw_only=True):
    """A rig's health and settings. It is well if it has no `problems`. What its board cannot measure is None.

    `leds` has each LED's recent brightness as a share of the rest of its ring's, and `softness` is about 2 in focus.
    `config` is the digest of its configuration file. It is `upgradable` if it has the service that installs upgrades.
    """

    problems: list[str]
    versions: dict[str, str]
    uptime_s: float
    temperature_c: float | None
    throttled: bool | None
    disk_free_mb: int
    clock_synced: bool
    rate_hz: float
    results: int
    failed: int
    discarded: dict[str, int]
    spool_mb: float
    dropped: int
    backlogs: dict[str, int]
    exposure_us: float | None
    rings: int
    scenes: list[str]
    settings: dict[str, Any]
    changes: list[str]
    has_input: bool | None = None
    longest_exposure_us: float | None = None
    spool_limit_mb: float | None = None
    leds: dict[str, float] = {}
    softness: float | None = None
    config: str = ""
    upgradable: bool = False
    upgrade: UpgradeProgress | None = None


class Reply(Versioned, frozen=True, omit_defaults=True):
    """`results` follow one another within `epoch`. `refusal` says why a request was not served.

    Before the first result, `lost` were dropped, and if `unclean`, perhaps more that nobody counted. `backlog` wait
    after the last. `monotonic_ns` is the time now on the results' clock, unless the rig has rebooted since.
    """

    rig: Word
    epoch: Word
    results: Annotated[list[Entry], Meta(max_length=MAX_BATCH_RESULTS)]
    refusal: Text | None
    lost: Whole = 0
    unclean: bool = False
    backlog: Whole = 0
    monotonic_ns: Whole | None = None
    status: Status | None = None
    logs: tuple[str, ...] = ()
    chunk: bytes = b""
    stack_bytes: Annotated[int, Meta(ge=0, le=MAX_STACK_BYTES)] = 0
