"""iterant inside a coding agent that the user has open: its Stop hook runs the checks."""

# They steer or meter a worker that iterant starts, or ask at a terminal that a hook does not have.
REFUSED = (
    *("agent", "parallel", "retry", "escalate", "system", "approve", "yes"),
    *("timeout", "token_budget", "max_cost", "max_wait", "require_verified"),
)
