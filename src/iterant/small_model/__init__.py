"""Everything that exists only for models under about 7B parameters, behind one profile.

Nothing else imports this package. Each class here overrides the one that other models get.
"""

from iterant.registry import Profile
from iterant.small_model.explore import SmallSearch, SmallSteps
from iterant.small_model.file_tools import PlainFileTools
from iterant.small_model.goal_agent import SmallGoalAgent
from iterant.small_model.iterate import SmallRetryPolicy
from iterant.strategies.explore.search import Search
from iterant.strategies.explore.steps import Steps
from iterant.strategies.goal.agent import GoalAgent
from iterant.strategies.iterate.retry import RetryPolicy
from iterant.tools.files import FileTools

PROFILE = Profile(
    structured_temperature=0.2,  # they drift when they sample freely
    terse=True,
    plain_judge=True,
    subclasses={
        RetryPolicy: SmallRetryPolicy,
        GoalAgent: SmallGoalAgent,
        Search: SmallSearch,
        Steps: SmallSteps,
        FileTools: PlainFileTools,
    },
)
