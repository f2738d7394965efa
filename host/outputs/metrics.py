"""The agent's figures in Prometheus's format."""

from collections.abc import Callable, Iterator, Mapping
from typing import override

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from occam.host.outputs.stats import Watch

_FIGURES: list[tuple[str, str, str, Callable[[Watch], float | None]]] = [
    ("up", "gauge", "1 while the rig answers", lambda watch: watch.up),
    ("results", "counter", "Results stored", lambda watch: watch.results),
    ("errors", "counter", "Results whose capture or model failed", lambda watch: watch.failed),
    ("lost", "counter", "Results that the rig dropped", lambda watch: watch.lost),
    ("gaps", "counter", "Breaks in the rig's results", lambda watch: watch.gaps),
    ("backlog", "gauge", "Results waiting on the rig", lambda watch: watch.subscriber.backlog),
    (
        "latency_seconds",
        "gauge",
        "From the latest capture to its stored answer",
        lambda watch: watch.latency_s,
    ),
]


class _Figures(Collector):
    def __init__(self, watches: Mapping[str, Watch]) -> None:
        self._watches = watches

    @override
    def collect(self) -> Iterator[Metric]:
        for name, kind, meaning, figure in _FIGURES:
            metric = Metric(f"occam_{name}", meaning, kind)
            for rig, watch in self._watches.items():
                if (value := figure(watch)) is not None:
                    metric.add_sample(metric.name + "_total" * (kind == "counter"), {"rig": rig}, value)
            yield metric
        labels = Metric("occam_labels", "Results that name a label", "counter")
        for rig, watch in self._watches.items():
            for label, count in dict(watch.labels).items():
                labels.add_sample("occam_labels_total", {"rig": rig, "label": label}, count)
        yield labels


def metrics_text(watches: Mapping[str, Watch]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(watches))
    return generate_latest(registry)
