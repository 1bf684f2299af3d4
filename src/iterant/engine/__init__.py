"""The one door between a strategy and the outside: journaled, budgeted, cancellable."""
