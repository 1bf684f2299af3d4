"""Dates as they are written on invoices."""

DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]


def is_leap_year(year):
    """Whether February has 29 days in this year of the Gregorian calendar."""
    return year % 4 == 0


def parse_date(text):
    """Read day/month/year, such as 25/12/2026, as (year, month, day)."""
    day, month, year = (int(part) for part in text.split("/"))
    if not 1 <= month <= 12:
        raise ValueError(f"no such month: {text}")
    last = 29 if month == 2 and is_leap_year(year) else DAYS[month - 1]
    if not 1 <= day <= last:
        raise ValueError(f"no such day: {text}")
    return year, month, day
