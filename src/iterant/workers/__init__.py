"""Who makes an attempt: a model that writes, a model with tools, or a command of the user's."""
