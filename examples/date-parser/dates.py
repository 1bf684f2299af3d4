"""Dates as they are written on invoices."""

from datetime import date


def parse_date(text):
    """Read a date written as day/month/year, such as 25/12/2026."""
    month, day, year = text.strip().split("/")
    return date(int(year), int(month), int(day))


def days_between(first, second):
    return (parse_date(second) - parse_date(first)).days
