"""The job that every arm does. Standard library only, since the peers' environment imports it."""

import time

MODEL = "gpt-4.1-mini"  # a name that has a price, so that those who count cost pay for counting
TASK = "Fetch every record, then say that you have."
ANSWER = "I have fetched every record."
RESULT_BYTES = 1024
MARK = "record no. "
TOOL = {
    "type": "function",
    "function": {
        "name": "fetch",
        "description": "Fetch a record.",
        "parameters": {
            "type": "object",
            "properties": {"number": {"type": "integer"}},
            "required": ["number"],
        },
    },
}

called_at: list[float] = []  # the process's CPU time, all threads together, at each call


def fetch(number: int) -> str:
    """Fetch a record.

    Args:
        number: Which one.
    """
    called_at.append(time.process_time())
    return record(number)


def record(number: int) -> str:
    return (f"{MARK}{number} " + f"value {number * 7919} " * 200)[: RESULT_BYTES - 1] + "."
