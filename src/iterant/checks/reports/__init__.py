"""Reading what a test command did, from its output and its JUnit files."""

from iterant.checks.reports.feedback import feedback
from iterant.checks.reports.reading import read_report
from iterant.checks.reports.report import Failure, Report, missing_tests
from iterant.checks.reports.request import junit_paths, report_request

__all__ = [
    "Failure",
    "Report",
    "feedback",
    "junit_paths",
    "missing_tests",
    "read_report",
    "report_request",
]
