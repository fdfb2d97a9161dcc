"""Choose the panels that --panel names, or else the usual ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from linfit.errors import UsageError
from linfit.notes import Note, warning
from linfit.report.plots.chart import ACROSS, Chart, Panel


class NotDrawable(Exception):
    """Its message completes "--panel NAME needs …"."""


Drawing = Callable[[], list[Panel]]


class Selection:
    """Gathers the panels of each fit or problem. One that was asked for and cannot be drawn is never passed over."""

    def __init__(self, asked: Sequence[str]) -> None:
        self._asked = asked
        self._groups: list[list[Panel]] = []
        self._faults: dict[str, str] = {}

    def add(self, drawings: Mapping[str, Drawing], usual: Sequence[str], subject: str = "") -> None:
        """A drawing that fills a row, such as prior, likelihood and posterior, begins one."""
        groups: list[list[Panel]] = [[]]
        for name in self._asked or usual:
            try:
                panels = drawings[name]() if name in drawings else []
            except NotDrawable as fault:
                self._faults.setdefault(name, f"--panel {name} needs {fault}.")
                continue
            if subject:
                panels = [replace(panel, title=f"{subject}: {panel.title}") for panel in panels]
            if len(panels) == ACROSS:
                groups.append([])
            groups[-1] += panels
        self._groups += groups

    def chart(self, shared_legend: bool = False) -> tuple[Chart, list[Note]]:
        faults = [self._faults[name] for name in self._asked if name in self._faults]
        chart = Chart.of(self._groups, shared_legend)
        if faults and not chart:
            raise UsageError(" ".join(faults))
        return chart, [warning(fault) for fault in faults]
