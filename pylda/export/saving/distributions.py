"""scipy's distributions, by the name of their family and their parameters."""

from typing import Any

from pylda.errors import PyldaError

# The families of several variables, and the attributes that are their arguments.
_JOINT = {
    "multivariate_normal": ("mean", "cov"),
    "multivariate_t": ("loc", "shape", "df"),
    "multinomial": ("n", "p"),
    "dirichlet": ("alpha",),
    "dirichlet_multinomial": ("alpha", "n"),
}


def is_distribution(value: object) -> bool:
    return hasattr(value, "logpdf") or hasattr(value, "logpmf")


def _family(name: str) -> Any:
    """scipy's family of this name, or None. No other name of `scipy.stats` can be reached."""
    from scipy import stats

    found = vars(stats).get(name)
    return found if name in _JOINT or isinstance(found, stats.rv_continuous | stats.rv_discrete) else None


def distribution(given: Any) -> tuple[str, tuple[object, ...], dict[str, object]]:
    """The family's name, its arguments and its keywords."""
    from scipy.stats.distributions import rv_frozen

    name = type(given).__name__.removesuffix("_frozen")
    if isinstance(given, rv_frozen) and type(given.dist) is type(_family(given.dist.name)):
        return given.dist.name, given.args, given.kwds
    if name not in _JOINT or not type(given).__module__.startswith("scipy."):
        raise PyldaError(
            f"it is a {name}. A file holds scipy.stats' named families with their parameters: those of one variable, "
            f"such as norm(0, 1), and {', '.join(_JOINT)}"
        )
    keywords = {each: getattr(given, each) for each in _JOINT[name]}
    if name == "multivariate_normal" and given.cov_object.rank < given.dim:
        keywords["allow_singular"] = True
    return name, (), keywords


def read_distribution(name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
    if (family := _family(name)) is None:
        raise PyldaError(f"its family {name!r:.60} must be a distribution that the installed scipy.stats has")
    return family(*arguments, **keywords)
