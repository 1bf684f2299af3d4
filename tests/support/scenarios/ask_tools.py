"""Three payments, each of which must happen at most once."""

from iterant.testing import tool_call

STRATEGY, STATUS = "ask", "done"
TASK = "Pay the three invoices"
FILES = None


def reply(prompt):
    made = prompt.count("paid ") + prompt.count("interrupted")
    return tool_call("pay", invoice=made + 1) if made < 3 else "All are settled."


def options(effect):
    def pay(invoice: int) -> str:
        """Pay an invoice."""
        effect(invoice)
        return f"paid {invoice}"

    return {"tools": [pay]}
