"""Send results where the flags say."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from linfit.cli.flags import FitOutput, Output, RaceOutput
from linfit.cli.messages import tell
from linfit.errors import listed
from linfit.files import check_outputs, replacing
from linfit.notes import Note, note
from linfit.reading.streams import expand
from linfit.report import tidy, typeset
from linfit.report.document import Document, Figures
from linfit.results.record import as_json, to_record

if TYPE_CHECKING:
    from linfit.report.charts import Chart

Shown = TypeVar("Shown")


def checked(data: list[str], output: RaceOutput, more: dict[str, str | None]) -> list[str]:
    """The inputs, once it is known that the outputs can be written."""
    inputs, picture = expand(data), None if output.plot == "-" else output.plot
    check_outputs({"--trace": output.trace, "--plot": picture, **more}, inputs)
    if picture is not None:
        from linfit.report import image_plot

        image_plot.check(picture)
    return inputs


def deliver(
    output: RaceOutput, taken: bool, notes: list[Note], chart: "Chart | None", emit: Callable[[], None]
) -> None:
    """Files come first, so that a closed pipe loses none. `taken` says that a file has had standard output."""
    if chart and output.plot is not None and output.plot != "-":
        from linfit.report import image_plot

        image_plot.save(chart, output.plot, shared_legend=not isinstance(output, FitOutput))
    if idle := output.given("format", "digits") if taken else output.given("digits") * (output.format == "json"):
        notes.append(
            note(f"{listed(idle)} had no effect: {'no report is printed' if taken else 'JSON keeps every digit'}.")
        )
    if not taken:
        emit()
    if chart and output.plot == "-":
        from linfit.report import terminal_plot

        terminal_plot.show(chart, stderr=taken or output.format not in (None, "table"))
    tell(notes, output.quiet)


def emit(
    output: Output,
    result: Shown,
    rows: Callable[[Shown], Iterable[Sequence[Any]]],
    document: Callable[[Figures], Document],
) -> None:
    figure = Figures(output.digits or 6)
    if output.format == "json":
        record = to_record(result)
        write("-", as_json(record, indent=None if len(record.get("groups", ())) > 100 else 2))
    elif output.format == "csv":
        write("-", tidy.as_csv(rows(result), output.digits))
    elif output.format in ("markdown", "latex"):
        write("-", (typeset.markdown if output.format == "markdown" else typeset.latex)(document(figure)))
    else:
        from linfit.report import terminal

        print(terminal.render(document(figure)), end="")


def write(path: str, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))
