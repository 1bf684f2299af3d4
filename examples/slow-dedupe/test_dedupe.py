import unittest

from dedupe import unique


class UniqueTest(unittest.TestCase):
    def test_drops_repeats(self):
        self.assertEqual(unique(["a", "a", "b", "a"]), ["a", "b"])

    def test_keeps_the_order(self):
        words = ["pear", "fig", "apple", "fig", "lime", "date", "kiwi", "pear"]
        self.assertEqual(unique(words), ["pear", "fig", "apple", "lime", "date", "kiwi"])

    def test_takes_no_words(self):
        self.assertEqual(unique([]), [])
