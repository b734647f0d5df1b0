"""Small classic data sets, with R's column names and level order. docs/datasets.md credits their sources."""

from importlib.resources import files

import pandas as pd

from pylda.errors import PyldaError, listing

__all__ = ["dataset"]

_FACTORS: dict[str, dict[str, list[str]]] = {
    "iris": {"Species": ["setosa", "versicolor", "virginica"]},
    "crabs": {"sp": ["B", "O"], "sex": ["F", "M"]},
    "fgl": {"type": ["WinF", "WinNF", "Veh", "Con", "Tabl", "Head"]},
    "cuckoos": {"species": ["hedge.sparrow", "meadow.pipit", "pied.wagtail", "robin", "tree.pipit", "wren"]},
    "mpg": {},
    "Smarket": {"Direction": ["Down", "Up"]},
    "Default": {"default": ["No", "Yes"], "student": ["No", "Yes"]},
    "nottem": {},
    "clemson_temps": {},
}


def dataset(name: str) -> pd.DataFrame:
    """Load one of the bundled data sets, as a new frame each time.

    Parameters
    ----------
    name : str
        ``"iris"``, ``"crabs"``, ``"fgl"``, ``"cuckoos"``, ``"mpg"``, ``"Smarket"`` or ``"Default"``, whose rows are
        numbered from 0; or a series indexed by date: ``"nottem"`` (monthly) or ``"clemson_temps"`` (daily).

    Returns
    -------
    DataFrame
        R's factors are categoricals, with R's order of levels.

    Examples
    --------
    >>> list(dataset("fgl").type.cat.categories)
    ['WinF', 'WinNF', 'Veh', 'Con', 'Tabl', 'Head']
    """
    if not isinstance(name, str) or name not in _FACTORS:
        raise PyldaError(f"there is no data set {name!r}. Choose from {listing(_FACTORS, most=len(_FACTORS))}")
    dtypes = {column: pd.CategoricalDtype(levels) for column, levels in _FACTORS[name].items()}
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        frame = pd.read_csv(file, dtype=dtypes)
    if "date" in frame:
        frame.index = pd.DatetimeIndex(frame.pop("date"), freq="infer")
    return frame
