"""Passes when the answer is two whole numbers whose sum is 23 and whose product is 126.

iterant explore "Find two whole numbers whose sum is 23 and whose product is 126." \\
    --check "python3 check.py" --compute --model local
"""

import os
import re
import sys
from pathlib import Path

answer = Path(os.environ["ITERANT_OUTPUT"]).read_text()
numbers = [int(digits) for digits in re.findall(r"-?\d+", answer)]
if len(numbers) != 2:
    sys.exit(f"The answer must hold two numbers and no others, but it holds {len(numbers)}.")
a, b = numbers
if (a + b, a * b) != (23, 126):
    sys.exit(f"{a} and {b} have the sum {a + b} and the product {a * b}.")
