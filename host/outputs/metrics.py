"""The agent's figures in Prometheus's format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import override

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from occam.host.outputs.alarms.book import HOST, KINDS
from occam.host.outputs.alarms.lookout import Lookout
from occam.host.outputs.stats import RigStats

_FIGURES: list[tuple[str, str, str, Callable[[RigStats], float | None]]] = [
    ("up", "gauge", "1 while the rig answers", lambda rig_stats: rig_stats.up),
    ("results", "counter", "Results stored", lambda rig_stats: rig_stats.results),
    ("errors", "counter", "Results whose capture or model failed", lambda rig_stats: rig_stats.failed),
    ("passed", "counter", "Results that passed", lambda rig_stats: rig_stats.passed),
    ("failed", "counter", "Results that did not pass", lambda rig_stats: rig_stats.rejected),
    ("unanswered", "counter", "Triggers that got no result in time", lambda rig_stats: rig_stats.unanswered),
    ("lost", "counter", "Results that the rig dropped", lambda rig_stats: rig_stats.lost),
    ("gaps", "counter", "Breaks in the rig's results", lambda rig_stats: rig_stats.gaps),
    ("backlog", "gauge", "Results waiting on the rig", lambda rig_stats: rig_stats.subscriber.backlog),
    (
        "latency_seconds",
        "gauge",
        "From the latest capture to its stored answer",
        lambda rig_stats: rig_stats.latency_s,
    ),
]


class _Figures(Collector):
    def __init__(self, stats: Mapping[str, RigStats], problems: Sequence[str], lookout: Lookout) -> None:
        self._stats, self._problems, self._lookout = stats, problems, lookout

    def _health(self) -> Iterator[Metric]:
        alarms = GaugeMetricFamily("occam_alarm", "1 while the alarm is raised", labels=["rig", "kind"])
        heat = GaugeMetricFamily("occam_temperature_celsius", "Of the rig's processor", labels=["rig"])
        room = GaugeMetricFamily("occam_disk_free_bytes", "On the rig's card", labels=["rig"])
        versions = GaugeMetricFamily("occam_rig_info", "The version that the rig runs", labels=["rig", "version"])
        book = self._lookout.book
        alarms.add_metric([HOST, "full"], bool(book.find(HOST, "full")))
        for rig, watch in self._lookout.watches.items():
            for kind in KINDS:
                alarms.add_metric([rig, kind], bool(book.find(rig, kind)))
            if status := watch.status:
                room.add_metric([rig], status.disk_free_mb * 1e6)
                versions.add_metric([rig, status.versions.get("occam", "")], 1)
                if status.temperature_c is not None:
                    heat.add_metric([rig], status.temperature_c)
        yield from (alarms, heat, room, versions)

    @override
    def collect(self) -> Iterator[Metric]:
        """Read every rig's figures now."""
        for name, kind, meaning, figure in _FIGURES:
            metric = Metric(f"occam_{name}", meaning, kind)
            for rig, rig_stats in self._stats.items():
                if (value := figure(rig_stats)) is not None:
                    metric.add_sample(metric.name + "_total" * (kind == "counter"), {"rig": rig}, value)
            yield metric
        labels = CounterMetricFamily("occam_labels", "Results that name a label", labels=["rig", "label"])
        flagged = CounterMetricFamily("occam_flagged", "Results with a quality flag", labels=["rig", "flag"])
        quality = GaugeMetricFamily("occam_quality", "1 while the newest result has the flag", labels=["rig", "flag"])
        causes = CounterMetricFamily("occam_causes", "Results that failed for a cause", labels=["rig", "cause"])
        for rig, rig_stats in self._stats.items():
            for cause, count in dict(rig_stats.causes).items():
                causes.add_metric([rig, cause], count)
            for label, count in dict(rig_stats.labels).items():
                labels.add_metric([rig, label], count)
            for flag, count in dict(rig_stats.flags).items():
                flagged.add_metric([rig, flag], count)
                quality.add_metric([rig, flag], flag in rig_stats.quality)
        yield from (labels, causes, flagged, quality, *self._health())
        yield GaugeMetricFamily("occam_host_problems", "Faults of the store and the outputs", len(self._problems))


def metrics_text(stats: Mapping[str, RigStats], problems: Sequence[str], lookout: Lookout) -> bytes:
    """The body of a reply to Prometheus."""
    registry = CollectorRegistry()
    registry.register(_Figures(stats, problems, lookout))
    return generate_latest(registry)
