"""Feeds a round loop's events to the Prometheus exporter, in the process that runs the loop."""

from collections.abc import Iterator
from contextlib import closing

from dflnet.config.sections import Metrics
from dflnet.emulator.loop import Step
from dflnet.events import Event, ExporterStarted, Notice
from dflnet.monitor.exporter import Exporter


def exporting(steps: Iterator[Step], metrics: Metrics, opening: list[Event]) -> Iterator[Step]:
    """`opening` is what the exporter must know of the run so far."""
    if not metrics.enabled:
        yield from steps
        return
    with closing(Exporter(metrics.host, metrics.port)) as exporter:
        for event in opening:
            exporter.observe(event)
        yield Step(
            [ExporterStarted(url=exporter.url) if exporter.url else Notice(text=str(exporter.problem))]
        )
        for step in steps:
            for event in step.events:
                exporter.observe(event)
            yield step
        exporter.finish(metrics.linger)
