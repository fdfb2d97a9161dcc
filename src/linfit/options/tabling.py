"""Options of `table`."""

from dataclasses import dataclass
from typing import Annotated

from linfit.options.flag import Checked, Flag
from linfit.options.reading import Texts


@dataclass(frozen=True, kw_only=True)
class TableOptions(Checked):
    keep: Annotated[
        Texts, Flag("Output", "Show only these terms or columns, in this order.", metavar="TERMS", many=True)
    ] = None
    stars: Annotated[bool, Flag("Output", "Mark p-values below 0.05, 0.01 and 0.001.", bool)] = False
