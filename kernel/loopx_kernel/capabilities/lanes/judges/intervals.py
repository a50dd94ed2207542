"""Student's t intervals, which the standard library lacks."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

CONFIDENCE = 0.95


class Interval(NamedTuple):
    low: float
    middle: float
    high: float

    def times(self, factor: float) -> "Interval":
        return Interval(*sorted(bound * factor for bound in self))


def confidence_at(look: int) -> float:
    """The confidence needed the `look`-th time that a result is judged.

    Repeated tests would eventually find a gain in noise, so each is stricter. Their one-sided error
    rates add up to at most 1 - CONFIDENCE.
    """
    return 1 - (1 - CONFIDENCE) * 2 / (look * (look + 1))


def mean_interval(sample: Sequence[float], confidence: float = CONFIDENCE) -> Interval:
    """The confidence interval of the mean. The sample needs at least two values."""
    error = statistics.stdev(sample) / math.sqrt(len(sample))
    return around(statistics.fmean(sample), error, len(sample) - 1, confidence)


def around(
    middle: float, standard_error: float, degrees_of_freedom: int, confidence: float = CONFIDENCE
) -> Interval:
    # Past a thousand degrees the critical value moves by less than 0.2%.
    margin = critical_t(min(degrees_of_freedom, 1000), confidence) * standard_error
    return Interval(middle - margin, middle, middle + margin)


@cache
def critical_t(degrees_of_freedom: int, confidence: float = CONFIDENCE) -> float:
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _central_mass(angle, degrees_of_freedom) < confidence:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees_of_freedom) * math.tan(high)


def _central_mass(angle: float, degrees: int) -> float:
    """P(|T| < t) for t = sqrt(degrees) * tan(angle): a finite series for whole degrees."""
    is_odd = degrees % 2
    term, total = math.cos(angle) ** is_odd, 0.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    mass = math.sin(angle) * total
    return (angle + mass) * 2 / math.pi if is_odd else mass
