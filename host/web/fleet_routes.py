"""The API for the rigs as a fleet: their versions and health, and alarms."""

from importlib.metadata import version

import msgspec
from fastapi import APIRouter, Response

from occam.host.outputs.alarms.book import Alarm, Kind
from occam.host.outputs.alarms.watch import LEARNT
from occam.host.web.replies import NOTHING, as_json
from occam.host.web.workbench import RigChoice, Workbench

_LATEST = 50


class AlarmChoice(RigChoice):
    """A request about one of a rig's alarms."""

    kind: Kind


def _shown(alarm: Alarm) -> dict[str, object]:
    return msgspec.structs.asdict(alarm) | {"acceptable": alarm.kind in LEARNT}


def fleet_routes(bench: Workbench) -> APIRouter:
    """The routes for the Fleet view."""
    agent, routes, own_version = bench.agent, APIRouter(prefix="/api", tags=["Fleet"]), version("occam-rig")

    def health(rig: str) -> dict[str, object]:
        own, status = agent.stats[rig], agent.lookout.watches[rig].status
        return {
            "rig": rig,
            "name": own.subscriber.name,
            "up": own.up,
            "dials": own.subscriber.address.dials,
            "version": own.versions.get("occam"),
            "temperature_c": status and status.temperature_c,
            "disk_free_mb": status and status.disk_free_mb,
            "upgrade": status and status.upgrade,
        }

    @routes.get("/fleet")
    async def fleet() -> Response:
        """The host's `version`, and each of the `rigs` with its own, as of its latest status."""
        return as_json({"version": own_version, "rigs": list(map(health, agent.stats))})

    @routes.get("/alarms")
    async def alarms() -> Response:
        """The alarms that are `raised`, and the `latest` raisings and clearings, the newest first."""
        book = agent.lookout.book
        return as_json({"raised": list(map(_shown, book.raised)), "latest": book.since(0)[::-1][:_LATEST]})

    @routes.post("/alarms/accept", status_code=NOTHING)
    def accept(choice: AlarmChoice) -> None:
        """Clear an alarm, and take the rig as it is now for normal."""
        agent.lookout.watches[bench.rig(choice.rig)].accept(choice.kind)

    return routes
