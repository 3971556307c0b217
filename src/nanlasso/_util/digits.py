"""An interval in words, with the digits that its width calls for."""

from math import inf, log10

LEAST_DIGITS, MOST_DIGITS = 3, 10


def interval_text(lower: float, upper: float, estimate: float | None = None) -> str:
    """Such as "2.47 (0.66 to 9.27)", or "1.000024 (1.00001 to 1.000038)" per dollar."""
    narrowness = max(abs(lower), abs(upper)) / (upper - lower) if -inf < lower < upper < inf else 1
    digits = min(LEAST_DIGITS + int(max(log10(narrowness), 0)), MOST_DIGITS)

    def write(value: float) -> str:
        # Rounded first, so that 1459 reads 1460 and not 1.46e+03.
        return f"{float(f'{value:.{digits}g}'):.{digits + 3}g}"

    ends = f"{write(lower)} to {write(upper)}"
    return ends if estimate is None else f"{write(estimate)} ({ends})"
