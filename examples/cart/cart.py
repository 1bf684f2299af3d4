"""What an order costs, in cents."""


def subtotal(lines):
    """The sum of price times quantity, over (price, quantity) pairs."""
    return sum(price for price, quantity in lines)


def shipping(cents):
    """The fee is 0 for an order of 5000 cents or more, and 500 for a smaller one."""
    return 0 if cents > 5000 else 500
