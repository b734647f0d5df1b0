"""The textbook report on a fit, Box's M test, and stepwise selection of variables."""

from pylda.inference.box import BoxM, box_m
from pylda.inference.case_table import AllocationTable, allocation_table
from pylda.inference.report import LDASummary, QDASummary, RDASummary, summary
from pylda.inference.selection import Stepwise, greedy_wilks, stepwise

__all__ = [
    "AllocationTable",
    "BoxM",
    "LDASummary",
    "QDASummary",
    "RDASummary",
    "Stepwise",
    "allocation_table",
    "box_m",
    "greedy_wilks",
    "stepwise",
    "summary",
]
