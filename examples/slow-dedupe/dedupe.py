def unique(words):
    """The words without repeats, in the order in which they first appear."""
    seen = []
    result = []
    for word in words:
        if word not in seen:
            seen.append(word)
            result.append(word)
    return result
