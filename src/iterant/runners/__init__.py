"""Reading what a test command did, from its output and its JUnit files."""

from iterant.runners.feedback import feedback
from iterant.runners.reading import read_report
from iterant.runners.report import Failure, Report, missing_tests
from iterant.runners.request import junit_paths, report_request

__all__ = [
    "Failure",
    "Report",
    "feedback",
    "junit_paths",
    "missing_tests",
    "read_report",
    "report_request",
]
