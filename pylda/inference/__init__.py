"""The textbook report on a fit, Box's M test, and stepwise selection of variables."""

from pylda.inference.box import BoxM, box_m
from pylda.inference.case_table import AllocationTable, allocation_table
from pylda.inference.report import Summary as RDASummary  # an rda has the summary of any rule
from pylda.inference.selection import Stepwise, greedy_wilks, stepwise
from pylda.inference.summaries import LDASummary, QDASummary, summary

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
