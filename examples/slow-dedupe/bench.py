import random
import time

from dedupe import unique

numbers = random.Random(0)
words = [f"word{numbers.randrange(2000)}" for _ in range(5000)]

began = time.perf_counter()
result = unique(words)
elapsed = time.perf_counter() - began

assert result == list(dict.fromkeys(words))
print(f"METRIC time={elapsed * 1000:.3f} ms")
