"""The jobs: the files, the command, how the scripted model goes about it, and the right result."""

import re
import shlex
import subprocess
import sys
import zlib
from pathlib import Path
from typing import ClassVar

from support.chat_server import call

from benchmarks.jobs.model import Request, ruling

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"


class Job:
    files: ClassVar[dict[str, str]] = {}
    plan: tuple[str, ...] = ()

    def arguments(self, site: str) -> list[str]:
        raise NotImplementedError

    def work(self, request: Request):
        raise NotImplementedError

    def rule(self, criterion: str, request: Request) -> dict:
        raise NotImplementedError

    def is_right(self, result: str, folder: Path) -> bool:
        raise NotImplementedError


def _complete(result: str):
    return call("mark_goal_complete", summary="Done.", result_content=result, confidence=0.95)


class MultiFileGoal(Job):
    USERS = ("cart", "invoice", "report")
    files: ClassVar = {
        "money.py": "def fmt(cents):\n    return f'${cents / 100:.2f}'\n",
        **{
            f"{name}.py": "from money import fmt\n\n\ndef line(cents):\n    return fmt(cents)\n"
            for name in USERS
        },
        "test_money.py": "import cart, invoice, money, report\n\n\ndef test_lines():\n"
        "    assert money.format_price(150) == cart.line(150) == '$1.50'\n"
        "    assert invoice.line(5) == report.line(5)\n",
    }
    plan = ("Find the uses of fmt", "Rename it everywhere", "Run the tests")

    def arguments(self, site):
        return ["goal", "Rename fmt to format_price in this repository", "--check", PYTEST]

    def work(self, request):
        found = dict.fromkeys(re.findall(r"(?m)^(\w+\.py):\d+: .*\bfmt\b", request.text))
        if request.turn == 0:
            return call("search_files", pattern=r"\bfmt\b")
        if request.turn == 1:
            return [edit for path in found for edit in self._edits(path, request)]
        return call("shell", command=PYTEST) if request.turn == 2 else _complete("Renamed.")

    def _edits(self, path, request):
        if "replace_all" in request.tools["edit_file"]["parameters"]["properties"]:
            return [call("edit_file", path=path, old="fmt", new="format_price", replace_all=True)]
        lines = re.findall(rf"(?m)^{path}:\d+: (.*)$", request.text)
        return [
            call("edit_file", path=path, old=line, new=line.replace("fmt", "format_price"))
            for line in lines
        ]

    def is_right(self, result, folder):
        return _tests_pass(folder) and not any("fmt" in p.read_text() for p in folder.glob("*.py"))


class Research(Job):
    plan = ("Search", "Read the best pages", "Summarize with sources")

    def arguments(self, site):
        task = "Research and summarize the latest trends in AI agents"
        web = ["--web", "--searxng", site, "-c", "web.yml"]
        return ["goal", task, "--criterion", "cites its sources", *web]

    files: ClassVar = {"web.yml": "allow_private_hosts: [127.0.0.1]\n"}

    def work(self, request):
        links = list(
            dict.fromkeys(re.findall(r"http://127\S+/(?:protocols|long-tasks)", request.text))
        )
        if request.turn == 0:
            return call("web_search", query="trends in AI agents")
        if request.turn == 1:
            return [call("fetch_url", url=link) for link in links]
        facts = re.findall(r"(?m)^[A-Z][^.\n]{60,}\.", request.results)
        return _complete("\n".join([*dict.fromkeys(facts), "Sources:", *links]))

    def is_right(self, result, folder):
        return all(each in result for each in ("open protocol", "55 minutes", "/long-tasks"))


class ReleaseNotes(Job):
    COMMITS = (
        "a1f3 feat: export reports as CSV",
        "b7c2 feat: dark theme",
        "c9d0 fix: login loop after a password reset",
    )
    NOTES = (
        "## New\n\n- Export reports as CSV.\n- A dark theme.\n\n"
        "## Fixed\n\n- Signing in works again after a password reset."
    )
    files: ClassVar = {"commits.txt": "\n".join(COMMITS) + "\n"}

    def arguments(self, site):
        criteria = "covers the changes in commits.txt, no jargon, groups the changes by kind"
        return ["iterate", f"Write release notes from commits.txt | {criteria}"]

    def work(self, request):
        return (
            self.NOTES if self.COMMITS[0] in request.text else call("read_file", path="commits.txt")
        )

    def rule(self, criterion, request):
        if "commits.txt" in criterion:
            seen = all(commit in request.text for commit in self.COMMITS)
            reason = "Each commit has its line." if seen else "commits.txt is not shown."
            return ruling(seen, reason, "A dark theme.", "Show that every commit is covered.")
        if "jargon" in criterion:  # there is nothing to quote, until a quote is insisted on
            return ruling(True, "The words are plain.", "A dark theme." if request.turn else "")
        return ruling(True, "There are two groups.", "## Fixed")

    def is_right(self, result, folder):
        return result == self.NOTES


class Chart(Job):
    """The first chart has one colour. The model sees that only if it is shown the picture."""

    RED = b"\xd0\x20\x20"
    SCRIPT = """\
import csv, struct, zlib
sales = [int(row["sales"]) for row in csv.DictReader(open("sales.csv"))]
GREY, RED, WHITE = b"\\x70" * 3, b"\\xd0\\x20\\x20", b"\\xff" * 3
TOP = GREY
def pixel(x, y):
    value = sales[x // 40]
    return WHITE if x % 40 < 8 or 100 - y > value else TOP if value == max(sales) else GREY
rows = b"".join(b"\\0" + b"".join(pixel(x, y) for x in range(40 * len(sales))) for y in range(100))
def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
head = struct.pack(">IIBBBBB", 40 * len(sales), 100, 8, 2, 0, 0, 0)
parts = chunk(b"IHDR", head) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
open("chart.png", "wb").write(b"\\x89PNG\\r\\n\\x1a\\n" + parts)
"""
    DRAW = call("shell", command=f"{PYTHON} plot.py")
    COLOUR = call("edit_file", path="plot.py", old="TOP = GREY", new="TOP = RED")
    files: ClassVar = {"sales.csv": "quarter,sales\nQ1,40\nQ2,65\nQ3,90\nQ4,55\n"}

    def arguments(self, site):
        criteria = "the bars match sales.csv, the best quarter stands out, no clutter"
        return ["iterate", f"Draw sales.csv as a bar chart, and save it to chart.png | {criteria}"]

    def work(self, request):
        done = [each["name"] for each in request.calls]
        if "Colour the tallest bar" in request.text or any(map(self._is_plain, request.images)):
            return "The tallest bar is red." if "edit_file" in done else [self.COLOUR, self.DRAW]
        if "Q3,90" not in request.text:
            return call("read_file", path="sales.csv")
        if "write_file" not in done:
            return [call("write_file", path="plot.py", content=self.SCRIPT), self.DRAW]
        can_look = "image" in request.tools["read_file"]["description"] and request.turn == 2
        return call("read_file", path="chart.png") if can_look else "I drew chart.png."

    def rule(self, criterion, request):
        if "sales.csv" in criterion:
            seen = "Q3,90" in request.text and bool(request.images)
            reason = "The heights are in proportion." if seen else "sales.csv is not shown."
            return ruling(seen, reason, fix="Show that the bars match the data.")
        if "stands out" in criterion:
            red = not any(map(self._is_plain, request.images))
            return ruling(
                red, "One bar is red." if red else "All are grey.", fix="Colour the tallest bar."
            )
        return ruling(True, "There are only the bars.")

    def _is_plain(self, png: bytes) -> bool:
        return self.RED not in zlib.decompressobj().decompress(png.partition(b"IDAT")[2])

    def is_right(self, result, folder):
        return not self._is_plain((folder / "chart.png").read_bytes())


class Bug(Job):
    """The fix lacks a comment; the second attempt disputes that, and the third adds one."""

    FILLER = "".join(
        f'def rate_{n}(amount):\n    """Apply tariff {n}."""\n    return amount * {n} // 100\n\n\n'
        for n in range(1, 640)
    )
    BUG, FIX = "return total // parts", "return -(-total // parts)"
    COMMENT = "# Round up, so that the shares cover the total."
    files: ClassVar = {
        "billing.py": f"{FILLER}def share(total, parts):\n    {BUG}\n\n\n"
        + FILLER.replace("rate_", "levy_"),
        "test_billing.py": "from billing import share\n\n\ndef test_shares_cover_the_total():\n"
        "    assert share(10, 3) == 4\n",
    }
    attempts = 0

    def arguments(self, site):
        criteria = "a comment explains the fix, changes nothing unrelated"
        return ["iterate", f"Fix the rounding bug in billing.py | {criteria}", "--check", PYTEST]

    def work(self, request):
        self.attempts += request.turn == 0
        if self.attempts == 2:
            return "The code explains itself, so I changed nothing."
        old, new = (
            (self.BUG, self.FIX)
            if self.attempts == 1
            else (self.FIX, f"{self.COMMENT}\n    {self.FIX}")
        )
        if request.turn == 0:
            return call("search_files", pattern="def share")
        line = int(re.findall(r"billing\.py:(\d+): def share", request.text)[0])
        if request.turn == 1:
            return call("read_file", path="billing.py", start_line=line, end_line=line + 5)
        if request.turn == 2:
            return [
                call("edit_file", path="billing.py", old=old, new=new),
                call("shell", command=PYTEST),
            ]
        return "share() now rounds up."

    def rule(self, criterion, request):
        if "comment" in criterion:
            has = self.COMMENT in request.text
            return ruling(has, f"It has {'a' if has else 'no'} comment.", self.COMMENT, "Say why.")
        return ruling(self.FIX in request.text, "Only share() is touched.", self.FIX)

    def is_right(self, result, folder):
        return _tests_pass(folder) and self.COMMENT in (folder / "billing.py").read_text()


class Proof(Job):
    PATHS = ("Argue from parity.", "Count the factors of 2.", "Use infinite descent.")
    OUTCOMES = ("Proved by contradiction", "It is irrational", "No such fraction exists")
    PROOF = (
        "Suppose that p/q is in lowest terms and its square is 2. Then p^2 = 2q^2, so p is even. "
        "With p = 2k, q^2 = 2k^2, so q is even too. That contradicts lowest terms."
    )

    def arguments(self, site):
        return ["explore", "Prove that the square root of 2 is irrational."]

    def work(self, request):
        text = request.text
        answers = re.findall(r"(?m)^(A\d+)\. ", text)
        same = f"Same: {', '.join(answers)}\n" if "Same: " in text else ""
        if "Simulate this approach" in text:
            at = next((at for at, path in enumerate(self.PATHS) if path in text), 0)
            return f"{same}{self.PROOF}\nOutcome: {self.OUTCOMES[at]}\nScore: 0.99\nErrors: None"
        if "Select the most promising" in text:
            return f"{same}1, 2, 3"
        if "Synthesize" in text:
            return same + self.PROOF
        if "Reflect on it" in text:
            return f"{same}Nothing went wrong: the answers say the same."
        return same + "\n".join(f"{n}. {path}" for n, path in enumerate(self.PATHS, 1))

    def is_right(self, result, folder):
        return result == self.PROOF


def _tests_pass(folder: Path) -> bool:
    return subprocess.run(PYTEST, shell=True, cwd=folder, capture_output=True).returncode == 0


JOBS = {
    "multi-file goal": MultiFileGoal,
    "research goal": Research,
    "release notes": ReleaseNotes,
    "chart": Chart,
    "bug": Bug,
    "proof": Proof,
}
