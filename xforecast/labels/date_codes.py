"""Recognising whole numbers that spell dates, such as 202401 or 20240131."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class DateCode(NamedTuple):
    """A year followed by fields of fixed width."""

    name: str
    date_format: str
    fields: tuple[range, ...]

    @property
    def year_unit(self) -> int:
        """What one year adds to the number."""
        return 10 ** sum(len(str(field[-1])) for field in self.fields)

    @property
    def names_a_day(self) -> bool:
        """Whether it starts with a year, a month and a day."""
        return len(self.fields) > 1

    def fits(self, numbers: np.ndarray) -> bool:
        """Tell whether every field of every number is in range."""
        for field in reversed(self.fields):
            numbers, value = np.divmod(numbers, 10 ** len(str(field[-1])))
            if value.min() < field[0] or value.max() > field[-1]:
                return False
        return bool(numbers.min() >= 1600 and numbers.max() < 2400)

    def conversion(self, values: str) -> str:
        """Write the pandas call that turns the expression ``values`` into dates."""
        if self.date_format == "%Y%q":
            return (
                f"pd.PeriodIndex.from_fields(year={values} // 10, quarter={values} % 10, freq='Q')"
            )
        if self.date_format == "%G%V":
            return f"pd.to_datetime(({values} * 10 + 1).astype(str), format='%G%V%u')"
        return f"pd.to_datetime({values}.astype(str), format={self.date_format!r})"


_DAY = (range(1, 13), range(1, 32))
_CODES = (
    DateCode("year and quarter", "%Y%q", (range(1, 5),)),
    DateCode("year and month", "%Y%m", (range(1, 13),)),
    DateCode("year and week", "%G%V", (range(54),)),
    DateCode("year and day of the year", "%Y%j", (range(1, 367),)),
    DateCode("year, month and day", "%Y%m%d", _DAY),
    DateCode("date and hour", "%Y%m%d%H", (*_DAY, range(24))),
    DateCode("date and time", "%Y%m%d%H%M", (*_DAY, range(24), range(60))),
    DateCode("date and time", "%Y%m%d%H%M%S", (*_DAY, range(24), range(60), range(60))),
)


def date_codes(numbers: np.ndarray) -> list[DateCode]:
    """List the codes that numbers seem to follow, likeliest first. A count of steps has none."""
    if numbers[0] < 16_000 or numbers.max() > 10**14 or (numbers % 1).any():
        return []
    numbers = np.unique(numbers.astype(np.int64))
    codes = [code for code in _CODES if code.fits(numbers)]
    if not codes or codes[0].names_a_day:
        return codes
    if spans_years(numbers, codes[0]):
        # Equal steps, such as the same month of each year, carry on correctly as numbers.
        equal_steps = not (np.diff(numbers) % codes[0].year_unit).any()
        equal_steps |= len(numbers) > 2 and not np.diff(numbers, 2).any()
        return [] if equal_steps else codes
    # With no jump at a new year to go by, a count from a round number such as 200,000 is likelier.
    year = numbers[0] // codes[0].year_unit
    return codes if 1950 <= year < 2100 and year != 2000 else []


def spans_years(numbers: np.ndarray, code: DateCode) -> bool:
    """Tell whether the numbers, read with a code, lie in more than one year."""
    return bool(np.ptp(numbers // code.year_unit))
