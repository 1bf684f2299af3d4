import unittest

from dates import is_leap_year, parse_date


class DatesTest(unittest.TestCase):
    def test_the_day_comes_first(self):
        self.assertEqual(parse_date("03/04/2026"), (2026, 4, 3))

    def test_leap_days(self):
        self.assertEqual(parse_date("29/02/2024"), (2024, 2, 29))
        self.assertEqual(parse_date("29/02/2000"), (2000, 2, 29))

    def test_a_day_that_does_not_exist(self):
        with self.assertRaises(ValueError):
            parse_date("29/02/2026")

    def test_most_centuries_are_not_leap_years(self):
        self.assertFalse(is_leap_year(1900))
        self.assertFalse(is_leap_year(2100))
