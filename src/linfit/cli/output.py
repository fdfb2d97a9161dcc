"""Send results where the flags say."""

import platform
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from linfit import __version__
from linfit.cli.flags import Output, PlotOutput, RunOutput
from linfit.cli.messages import tell
from linfit.errors import LinfitError, Note, UsageError, listed, note, warning, without_secrets
from linfit.files import replacing
from linfit.report import tidy
from linfit.report.destinations import Destination, check_outputs
from linfit.report.document import Document, Figures, Paragraph

if TYPE_CHECKING:
    from linfit.report.plots.animation import Stage
    from linfit.report.plots.chart import Chart

Shown = TypeVar("Shown")

_DIGITS = 6


def check_writable(inputs: list[str], output: RunOutput, more: dict[str, str | None]) -> None:
    picture = None if output.plot == "-" else output.plot
    check_outputs(
        {"--trace": output.trace, "--plot": picture, "--report": output.report, "--animate": output.animate, **more},
        inputs,
    )
    check_picture(picture)
    if output.animate is not None:
        from linfit.report.plots import animation_page, image

        form = Destination.of(output.animate).format
        if form is None:
            raise UsageError(f"--animate takes a name ending in .html or .gif, not {output.animate}.")
        image.load("--animate")
        if form == "html":
            animation_page.load()


def check_picture(path: str | None) -> None:
    """Refuse, before any work, a --plot that could not be drawn."""
    if path not in (None, "-"):
        from linfit.report.plots import image

        image.check(str(path))


def deliver(
    output: PlotOutput, taken: bool, notes: list[Note], chart: "Chart | None", emit: Callable[[], None]
) -> None:
    """Files come first, so that a closed pipe loses none. `taken` says that a file has had standard output."""
    if chart and output.plot is not None and output.plot != "-":
        from linfit.report.plots import image

        image.save(chart, output.plot)
        notes += image.font_notes(chart)
    notes += _idle_flags(output, taken)
    if not taken:
        emit()
    if chart and output.plot == "-":
        from linfit.report.plots import braille

        braille.show(chart, stderr=taken or output.format not in (None, "table"))
    tell(notes, output.quiet)


def emit(
    output: Output,
    result: Shown,
    rows: Callable[[Shown], Iterable[Any]],
    document: Callable[[Figures], Document],
) -> None:
    figure = figures(output)
    if output.format == "json":
        from linfit.report.record import json_parts

        write("-", json_parts(result))
    elif output.format == "csv":
        write("-", tidy.as_csv(rows(result), output.digits))
    elif output.format in ("markdown", "latex"):
        from linfit.report import markup

        write("-", (markup.markdown if output.format == "markdown" else markup.latex)(document(figure)))
    else:
        from linfit.report import terminal

        print(terminal.render(document(figure)), end="")


def figures(output: Output) -> Figures:
    return Figures(output.digits or _DIGITS)


def write_report(
    output: RunOutput, title: str, document: Callable[[Figures], Document], chart: "Chart | None", notes: list[Note]
) -> None:
    """The page of --report, if it was asked for. Without matplotlib it has no plots, and the notes gain a warning."""
    if output.report is None:
        return
    from linfit.report import markup
    from linfit.report.plots import image

    picture = None
    if chart:
        try:
            image.load("drawing the plots of --report")
        except LinfitError as error:
            notes.append(warning(str(error)))
        else:
            picture = image.rendered(chart, "svg")
            notes += image.font_notes(chart) if output.plot in (None, "-") else []
    said = [Paragraph(f"{each.severity.value}: {each.text}", "yellow" if each.is_warning else "dim") for each in notes]
    write(output.report, markup.page(title, [*document(figures(output)), *said], picture, _command(), _versions()))


def write_animation(path: str, title: str, stages: "Sequence[Stage]") -> list[Note]:
    from linfit.report.plots import animation, animation_page

    if not stages:
        return [warning("no solver ran, so nothing was animated.")]
    films, notes = animation.films_of(stages)
    is_gif = Destination.of(path).format == "gif"
    content, more = animation.gif(films) if is_gif else (animation_page.page(title, _command(), films), [])
    with replacing(path) as stream:
        stream.write(content)
    return notes + more


def _command() -> str:
    return shlex.join(["linfit", *map(without_secrets, sys.argv[1:])])


def write(path: str, text: str | Iterable[str | bytes]) -> None:
    with replacing(path) as stream:
        for part in [text] if isinstance(text, str) else text:
            stream.write(part.encode(errors="backslashreplace") if isinstance(part, str) else part)


def _idle_flags(output: PlotOutput, taken: bool) -> list[Note]:
    digits = [] if isinstance(output, RunOutput) and output.report else ["digits"]
    if taken and (idle := output.given("format", *digits)):
        return [note(f"{listed(idle)} had no effect: no report is printed.")]
    if output.format == "json" and output.given(*digits):
        return [note("--digits had no effect: JSON keeps every digit.")]
    return []


def _versions() -> str:
    names = ("numpy", "scipy", "pyarrow", "numba", "matplotlib")
    used = [f"{name} {module.__version__}" for name in names if (module := sys.modules.get(name))]
    machine = f"{platform.system()} {platform.machine()}"
    return f"Made by linfit {__version__} with {listed([f'Python {platform.python_version()}', *used])}, on {machine}."
