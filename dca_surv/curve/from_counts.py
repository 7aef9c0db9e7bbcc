"""Net benefit for people who have only a published table."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dca_surv.errors import InputError
from dca_surv.estimate import net_benefit as formula


def net_benefit(*, tp: ArrayLike, fp: ArrayLike, n: ArrayLike, threshold: ArrayLike) -> Any:
    """TP/n - FP/n x t/(1 - t), for numbers or for arrays of them.

    >>> round(net_benefit(tp=65, fp=185, n=1000, threshold=0.1), 5)
    0.04444
    """
    true, false, people, risk = _amounts(tp=tp, fp=fp, n=n, threshold=threshold)
    if (risk >= 1).any():
        raise InputError("`threshold` is a risk below 1: write 10% as 0.1.")
    if (people == 0).any() or (true + false > people * (1 + 1e-12)).any():
        raise InputError("`n` counts everyone, so it must be above 0 and at least `tp` + `fp`.")
    return _plain(formula.net_benefit(true / people, false / people, risk))


def implied_threshold(*, benefit: ArrayLike, harm: ArrayLike) -> Any:
    """The threshold H / (B + H), at which acting and not acting are worth the same.

    Args:
        benefit: What acting gains for a person who would have the event.
        harm: What acting costs a person who would not, in the same unit.

    >>> implied_threshold(benefit=9, harm=1)
    0.1
    """
    gained, lost = _amounts(benefit=benefit, harm=harm)
    if (gained == 0).any():
        raise InputError("`benefit` must be above 0: without one, no risk justifies acting.")
    return _plain(lost / (gained + lost))


def _amounts(**named: ArrayLike) -> tuple[NDArray[np.float64], ...]:
    arrays = [np.asarray(values) for values in named.values()]
    for name, values in zip(named, arrays, strict=True):
        if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(f"`{name}` must hold finite numbers of 0 or more.")
    try:
        return np.broadcast_arrays(*(values.astype(np.float64) for values in arrays))
    except ValueError:
        raise InputError(f"Pass one value each for {', '.join(named)}, or equally many.") from None


def _plain(values: NDArray[np.float64]) -> Any:
    return values if values.ndim else float(values)
