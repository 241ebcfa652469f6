"""Numbers, amounts of memory and time, and intervals, as people write and read them."""

import math
import re

from uidjax.errors import ModelError

PREFIXES = "KMGTPE"


def parse_bytes(amount: str | float) -> int:
    """A number of bytes. As in `ls -h` and Docker, 1KB and 1KiB are both 1,024 bytes.

    >>> parse_bytes("1.5 kB"), parse_bytes("2G"), parse_bytes(1e3)
    (1536, 2147483648, 1000)
    """
    match = re.fullmatch(
        rf"\s*(\d+\.?\d*(?:e\+?\d\d?)?|\.\d+)\s*(?:([{PREFIXES}])i?)?B?\s*", str(amount), re.IGNORECASE
    )
    if not match:
        raise ModelError(f"{amount!r} is not an amount of memory. Write it like 500MB or 2GB.")
    number, prefix = match.groups()
    return int(float(number) * 1024 ** (PREFIXES.index(prefix.upper()) + 1 if prefix else 0))


def format_bytes(count: int) -> str:
    """Three digits, rounded up, so that the amount is enough when it is given back as a limit.

    >>> format_bytes(900), format_bytes(1025), format_bytes(2**100)
    ('900B', '1.01KB', '10^30 bytes')
    """
    power = max(0, count.bit_length() - 1) // 10
    if power > len(PREFIXES):
        return f"10^{math.log10(count):.0f} bytes"
    scale = 10 ** max(0, 3 - len(str(count >> 10 * power)))
    return f"{-(-count * scale >> 10 * power) / scale:g}{PREFIXES[power - 1] if power else ''}B"


def format_seconds(seconds: float) -> str:
    """
    >>> format_seconds(0.0123), format_seconds(4000), format_seconds(1e20)
    ('0.012 seconds', '67 minutes', '3.2e+12 years')
    """
    for name, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):g} {name}"
    rounded = float(f"{seconds:.2g}")
    return f"{rounded:g} second{'' if rounded == 1 else 's'}"


def format_interval(lower: float, upper: float) -> str:
    """Rounded outwards, with enough digits to show the width.

    >>> format_interval(1.23456789, 2.3456789), format_interval(1e8 + 0.125, 1e8 + 1.5)
    ('1.2345 to 2.3457', '100000000.12 to 100000001.5')
    """
    import decimal

    if lower == -math.inf:
        return f"at most {format_interval(upper, upper).partition(' to ')[2]}"
    ends = [decimal.Decimal(f"{end:.13g}") for end in (lower, upper)]
    digits = max(5, max(end.adjusted() for end in ends) - (ends[1] - ends[0]).adjusted() + 3)
    contexts = [decimal.Context(digits, way) for way in (decimal.ROUND_FLOOR, decimal.ROUND_CEILING)]
    return " to ".join(f"{float(context.plus(end)):.13g}" for context, end in zip(contexts, ends))


def number(value: float) -> str:
    """Six digits, or two decimals where that shows more.

    >>> number(1 / 3), number(12345678.126)
    ('0.333333', '12345678.13')
    """
    return f"{value:.2f}".rstrip("0").rstrip(".") if 1e4 <= abs(value) < 1e15 else f"{value + 0:.6g}"
