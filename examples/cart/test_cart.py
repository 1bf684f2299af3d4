import unittest

from cart import shipping, subtotal


class CartTest(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(subtotal([]), 0)

    def test_quantities(self):
        self.assertEqual(subtotal([(250, 2), (100, 3)]), 800)

    def test_small_order(self):
        self.assertEqual(shipping(4999), 500)

    def test_free_shipping(self):
        self.assertEqual(shipping(5000), 0)
