import unittest
from datetime import date

from dates import days_between, parse_date


class DatesTest(unittest.TestCase):
    def test_the_day_comes_first(self):
        self.assertEqual(parse_date("03/04/2026"), date(2026, 4, 3))

    def test_a_day_past_twelve(self):
        self.assertEqual(parse_date("25/12/2026"), date(2026, 12, 25))

    def test_spaces_are_ignored(self):
        self.assertEqual(parse_date(" 01/01/2026 "), date(2026, 1, 1))

    def test_days_between(self):
        self.assertEqual(days_between("01/01/2026", "01/01/2027"), 365)
