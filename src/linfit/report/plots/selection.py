"""Choose the panels that --panel names, or else the usual ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from linfit.errors import UsageError
from linfit.notes import Note, warning
from linfit.report.plots.chart import Chart, Panel


class NotDrawable(Exception):
    """Its message completes "--panel NAME needs …"."""


Drawing = Callable[[], list[Panel]]


class Selection:
    """Gathers the panels of each fit or problem. One that was asked for and cannot be drawn is never passed over."""

    def __init__(self, asked: Sequence[str]) -> None:
        self._asked = asked
        self._groups: list[list[Panel]] = []
        self._faults: dict[str, str] = {}
        self._drawn: set[str] = set()

    def add(self, drawings: Mapping[str, Drawing], usual: Sequence[str], subject: str = "") -> None:
        panels = []
        for name in self._asked or usual:
            try:
                if name in drawings:
                    panels += drawings[name]()
                    self._drawn.add(name)
            except NotDrawable as fault:
                self._faults.setdefault(name, f"--panel {name} needs {fault}.")
        if subject:
            titled = panels if self._asked else panels[:1]
            panels[: len(titled)] = [replace(panel, title=f"{subject}: {panel.title}") for panel in titled]
        self._groups.append(panels)

    def chart(self, shared_legend: bool = False) -> tuple[Chart, list[Note]]:
        faults = [self._faults[name] for name in self._asked if name in self._faults]
        chart = Chart.of(self._groups, shared_legend)
        if faults and not chart:
            raise UsageError(" ".join(faults))
        return chart, [warning(fault) for fault in faults]
