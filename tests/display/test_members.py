from dataclasses import dataclass, field
from functools import cached_property

from pylda.display import INTERNAL, Result, internal


@dataclass(frozen=True)
class Base(Result):
    error: float = 0.1
    model: int = field(default=1, metadata=INTERNAL)

    def predict(self): ...

    @internal
    def refit(self):
        return "base"

    @property
    @internal
    def size(self):
        return 3

    @cached_property
    @internal
    def folds(self):
        return 4

    @classmethod
    @internal
    def assembled(cls): ...


class Derived(Base):
    def refit(self):
        return "derived"


def test_internal_members_work_but_are_not_shown():
    result = Derived()
    assert (result.model, result.refit(), result.size, result.folds) == (1, "derived", 3, 4)
    shown = [name for name in dir(result) if not name.startswith(("_", "to_"))]
    assert shown == ["error", "keys", "predict"]
    assert result.keys() == ["error"]
