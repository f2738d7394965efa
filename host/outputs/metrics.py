"""The agent's figures in Prometheus's format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import override

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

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
    def __init__(self, stats: Mapping[str, RigStats], problems: Sequence[str]) -> None:
        self._stats, self._problems = stats, problems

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
        yield from (labels, causes, flagged, quality)
        yield GaugeMetricFamily("occam_host_problems", "Faults of the store and the outputs", len(self._problems))


def metrics_text(stats: Mapping[str, RigStats], problems: Sequence[str]) -> bytes:
    """The body of a reply to Prometheus."""
    registry = CollectorRegistry()
    registry.register(_Figures(stats, problems))
    return generate_latest(registry)
