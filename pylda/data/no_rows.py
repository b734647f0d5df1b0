"""What stands in the place of a fit's rows when it has none: their moments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

from pylda.core.moments import Moments
from pylda.data import Blueprint, Groups, Origin, Rows
from pylda.errors import PyldaError, listing


@dataclass(frozen=True, eq=False)
class NoRows:
    """`Rows` that are only their group moments. Whatever needs rows is refused, and told the `reason`."""

    groups: Groups
    blueprint: Blueprint
    origin: Origin
    known: Moments
    reason: str
    sized: bool = True  # if not, the groups' sizes are unknown, and the moments have stand-ins
    in_memory: bool = False

    def sample(self, purpose: str) -> NoReturn:
        raise PyldaError(f"{purpose} needs the fitted rows, but {self.reason}")

    require_second_pass = sample

    def map(self, purpose: str, work: object) -> NoReturn:
        self.sample(purpose)

    def reduce(self, purpose: str, work: object, combine: object) -> NoReturn:
        self.sample(purpose)

    def moments(self, separate: bool) -> Moments:
        if separate and len(self.known.roots) < len(self.known.counts):
            raise PyldaError(f"This needs each group's covariance, and only the pooled one is known: {self.reason}")
        return self.known

    def units(self) -> None:
        if self.origin.by is not None:
            self.sample(f"Holding out each {self.origin.by}")

    def repeating(self, marks: object) -> NoReturn:
        self.sample("This")

    def head(self) -> NoReturn:
        self.sample("This")

    labels = head

    def vector(self, value: object, argument: str, complete: bool = True) -> NoReturn:
        self.sample(argument)

    def revised(self, change: str | None, changed: Mapping[str, object], separate: bool) -> NoReturn:
        self.sample(f"An update of {listing(changed) or 'the formula'}")


def kept_moments(rows: Rows, separate: bool) -> Moments:
    """The moments as a fit without rows keeps them, so that a saved fit gives the same results to the last bit."""
    return rows.moments(separate) if isinstance(rows, NoRows) else rows.moments(separate).compact()


def is_sized(rows: Rows) -> bool:
    """Whether the groups' sizes are known."""
    return not isinstance(rows, NoRows) or rows.sized


def require_sizes(rows: Rows, purpose: str) -> None:
    """Refuse what cannot be had from means and covariances alone."""
    if not is_sized(rows):
        raise PyldaError(f"{purpose} needs the group sizes: give n to GroupStats")


class Statistics(ABC):
    """Summary statistics that can stand for the data of a fit or a test."""

    @abstractmethod
    def as_rows(self) -> NoRows:
        """Their moments and names."""
