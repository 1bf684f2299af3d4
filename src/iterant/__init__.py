"""Run a language model in a loop until the work is provably done."""
