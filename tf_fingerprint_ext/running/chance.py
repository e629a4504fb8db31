"""Tests whether a count is lower than chance explains."""

import math

# The chance of a false alarm that the tests of all classes share.
_LEVEL = 0.01
_MOST_EXACT_TRIALS = 2000


def is_too_few(successes: int, trials: int, rate: float, tests: int) -> bool:
    """A one-sided binomial test, as one of so many `tests`."""
    if successes >= rate * trials:
        return False
    return _chance_of_at_most(successes, trials, rate) < _LEVEL / tests


def _chance_of_at_most(successes: int, trials: int, rate: float) -> float:
    if rate >= 1:
        return 0.0
    if trials > _MOST_EXACT_TRIALS:
        deviation = math.sqrt(trials * rate * (1 - rate))
        return math.erfc((rate * trials - successes - 0.5) / deviation / math.sqrt(2)) / 2
    total = 0.0
    for count in range(successes + 1):
        ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
        total += math.exp(ways + count * math.log(rate) + (trials - count) * math.log1p(-rate))
    return total
