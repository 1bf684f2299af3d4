"""What six everyday jobs cost a capable model, in calls and in characters of prompt.

A script stands in for the model, so this shows what iterant asks for and not how well a model does.
Characters are those of every request's messages, tool definitions and reply schema.
"""
