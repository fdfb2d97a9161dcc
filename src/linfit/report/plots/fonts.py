"""Find installed fonts for the characters that matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

_USUAL = "DejaVu Sans"


class Fonts(NamedTuple):
    families: list[str]  # to be tried in this order
    missing: str  # the characters that none has


@cache
def choose(characters: frozenset[str]) -> Fonts:
    """It asks the system, since matplotlib's list of fonts does not see those that were installed after it was made."""
    from matplotlib import font_manager

    def lacking(path: str, wanted: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {each for each in wanted if not font.get_char_index(ord(each))}

    families = [_USUAL]
    missing = lacking(font_manager.findfont(_USUAL), {each for each in characters if not each.isspace()})
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path)):
        with suppress(RuntimeError, OSError, NotImplementedError):  # a font that matplotlib cannot draw with
            if missing and (left := lacking(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing = left
    return Fonts(families, "".join(sorted(missing)))
