"""The options of a report."""

from dca_surv.spec import kinds
from dca_surv.spec.options import Option, Options

REPORT: Options = {
    "title": Option(kinds.TEXT, "The page's heading."),
    "time_unit": Option(kinds.TEXT, "The unit of follow-up, such as years."),
    "at": Option(kinds.NUMBERS, "Thresholds at which the decision is made."),
    "compare": Option(kinds.PAIRS, "Strategies to compare, first minus second."),
    "min_count": Option(kinds.WHOLE, "The smallest count that may be shown."),
}
