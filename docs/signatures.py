"""Write each call's signature into the reference: python -m docs.signatures"""

import inspect
import re
from pathlib import Path

import pylda
import pylda.sklearn
from pylda.fitting.call import FitOptions, RowOptions

PAGE = Path(__file__).with_name("reference.md")
PUBLIC = {name: getattr(module, name) for module in (pylda, pylda.sklearn) for name in module.__all__}
# The page lists the shared arguments once, under these names.
SHARED = {"options": FitOptions.__annotations__.keys(), "rows": RowOptions.__annotations__.keys()}


def signature(function):
    """Its arguments and their defaults."""
    given = {name: one.replace(annotation=one.empty) for name, one in inspect.signature(function).parameters.items()}
    for name, shared in SHARED.items():
        if shared <= given.keys():
            given = {key: one for key, one in given.items() if key not in shared}
            given |= {key: given[key].replace(default=inspect.Parameter.empty) for key in ("formula", "data")}
            given[name] = inspect.Parameter(name, inspect.Parameter.VAR_KEYWORD)
    return str(inspect.Signature(list(given.values()))).replace("'", '"')


def rendered(text):
    """The page, with a true signature in each row that starts with a call."""
    return re.sub(r"^\| `(\w+)\(.*?\)`", lambda row: f"| `{row[1]}{signature(PUBLIC[row[1]])}`", text, flags=re.M)


if __name__ == "__main__":
    PAGE.write_text(rendered(PAGE.read_text("utf-8")), "utf-8")
