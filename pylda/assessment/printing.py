"""How rates and confusion-shaped matrices are shown."""

import numpy as np
import pandas as pd

from pylda.display import Table, format_numbers
from pylda.tables import labelled_table


def square(values: np.ndarray, levels: pd.Index) -> Table:
    return labelled_table(values, [levels, levels], ["true", "allocated"])


def rate_text(value: float) -> str:
    return format_numbers([value], 4)[0]
