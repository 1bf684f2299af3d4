"""What a judge is shown: the work, and the files that the task and the criteria refer to."""

import base64
import difflib
import mimetypes
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iterant.checks.base import Criterion
from iterant.engine.compaction import middle_cut
from iterant.engine.files import Files
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators.base import Candidate
from iterant.models.base import Image
from iterant.task import heuristics
from iterant.text_files import as_text
from iterant.wording import some
from iterant.workspace.ignored_files import lies_in

MESSAGE = "the worker's message"  # a judge asks for it by this name
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
LARGEST_IMAGE = 5_000_000  # bytes; providers refuse more
MOST_FILES = 30
MOST_SOURCES = 8
CONTEXT_LINES = 20
SHORT_FILE = 6_000  # characters; the diff of such a file has all of it as context
SOURCE_TOKENS = 12_000  # for all that the judge did not ask for


@dataclass(frozen=True)
class Exhibit:
    name: str
    text: str = ""
    image: Image | None = None
    is_work: bool = True  # a pass cannot rest on a quote from anything else
    unseen: bool = False  # there is an image, which this judge cannot be shown
    whole: str = ""  # the file, where `text` is its diff


class Exhibits:
    """Files come from the snapshot, so ignored ones, which may hold secrets, are never shown."""

    def __init__(self, run: Run, workspace: Workspace, candidate: Candidate) -> None:
        self._run, self._workspace, self._candidate = run, workspace, candidate
        self._snapshot = candidate.snapshot or ""
        self._files = workspace.files if candidate.snapshot else None
        self._shown_whole: set[str] = set()
        self.shown: list[Exhibit] = []
        self.has_reply = False

    @property
    def on_files(self) -> bool:
        return self._files is not None

    async def gather(self, criteria: Sequence[Criterion]) -> None:
        """The changed files themselves where there are any, never the work's account of them."""
        files, settings = self._files, self._run.settings
        paths = self._work(files) if files else None
        if files is None or paths is None:
            self.shown, self.has_reply = [Exhibit("The work", self._candidate.text)], True
        else:
            for path in paths[:MOST_FILES]:
                self.shown += await self._as_changed(files, path)
            if rest := paths[MOST_FILES:]:
                self.shown.append(Exhibit(f"These also changed, and are not shown: {some(rest)}"))
        if files:
            words = " ".join([settings.task, *(criterion.text for criterion in criteria)])
            named = self._find(files, re.findall(r"[\w./-]{1,255}", words))
            sources = [path for path in named if path not in (paths or ())][:MOST_SOURCES]
            context = (await self._run.traits("judge")).context or 4 * SOURCE_TOKENS
            for path in sources:
                tokens = min(SOURCE_TOKENS, context // 4) // len(sources)
                self.shown.append(await self._whole(files, path, is_work=False, tokens=tokens))

    async def add(self, wanted: Sequence[str]) -> bool:
        """Show what a judge has asked for. False if none of it is new and at hand."""
        files, before = self._files, len(self.shown)
        if not self.has_reply and MESSAGE in map(str.lower, wanted):
            self.has_reply = True
            self.shown.append(Exhibit(MESSAGE.capitalize(), self._candidate.text))
        for path in self._find(files, wanted)[:MOST_SOURCES] if files else ():
            if files and path not in self._shown_whole:
                self.shown.append(await self._whole(files, path))
        return len(self.shown) > before

    def _work(self, files: Files) -> list[str] | None:
        """The paths that are the work, or None where the reply is."""
        settings, snapshot = self._run.settings, self._snapshot
        private = files.snapshots.ignored.moved_in(snapshot)
        changed = [p for p in files.changed_by_run(snapshot) if not lies_in(p, private)]
        on_files = any(heuristics.checks_files(c, files.root) for c in settings.criteria)
        words = settings.task
        if settings.part_of:  # its worker may say where a task was done already
            on_files, words, self.has_reply = True, f"{words}\n{self._candidate.text}", not changed
            changed = [path for path in changed if not files.ledger.keeps(path)]
        if changed or on_files or heuristics.asks_for_change(settings.task, files.root):
            return changed or self._find(files, heuristics.named_paths(words, files.root))
        return None

    def _find(self, files: Files, words: Iterable[str]) -> list[str]:
        """The files that these words name: by their path, or by an ending that only one has."""
        private = files.snapshots.ignored.moved_in(self._snapshot)
        is_plan = bool(self._run.settings.part_of)
        paths, found = files.snapshots.files(self._snapshot), []
        for name in dict.fromkeys(posixpath.normpath(word.rstrip(".")) for word in words):
            # A bare word such as "test" is more often English than a file.
            if re.search(r"\w[./]\w|^\.\w|^[A-Z]\w*(?:[A-Z]|file)$", name):
                alike = [path for path in paths if f"/{path}".endswith(f"/{name}")]
                found += [name] if name in alike else alike if len(alike) == 1 else []
        return [
            path
            for path in dict.fromkeys(found)
            if not lies_in(path, private) and not (is_plan and files.ledger.keeps(path))
        ]

    async def _as_changed(self, files: Files, path: str) -> list[Exhibit]:
        exhibit = await self._whole(files, path)
        shown = [exhibit]
        if exhibit.text and (old := self._text_before(files, path)):
            all_of_it = len(exhibit.text) <= SHORT_FILE or path == self._workspace.product
            if diff := await files.work(lambda: _diff(old, exhibit.text, all_of_it=all_of_it)):
                extent = "" if all_of_it else ", with the lines around them"
                shown = [Exhibit(f"The changes to {path}{extent}", diff, whole=exhibit.text)]
                if not all_of_it:
                    self._shown_whole.discard(path)
        is_page = exhibit.text and mimetypes.guess_type(path)[0] == "text/html"
        if (
            is_page
            and (await self._run.traits("judge")).images
            and (page := await self._render(path))
        ):
            shown.append(Exhibit(f"The page {path} in a browser", image=page))
        return shown

    def _text_before(self, files: Files, path: str) -> str:
        stretches = files.ledger.stretches(self._snapshot)
        entry = files.snapshots.entry
        start = next((a for a, b in stretches if entry(a, path) != entry(b, path)), None)
        content = files.snapshots.read(start, path) if start else None
        text: str = self._run.journal.redacted(as_text(content or b"") or "")
        return text

    async def _whole(
        self, files: Files, path: str, *, is_work: bool = True, tokens: int | None = None
    ) -> Exhibit:
        name = f"The file {path}" if is_work else f"For reference, the unchanged file {path}"
        content = files.snapshots.read(self._snapshot, path)
        media_type = mimetypes.guess_type(path)[0] or ""
        self._shown_whole.add(path)
        if content is None:
            return Exhibit(f"{name} was deleted")
        if media_type in IMAGE_TYPES and len(content) <= LARGEST_IMAGE:
            if (await self._run.traits("judge")).images:
                image = Image(media_type, base64.b64encode(content).decode())
                return Exhibit(name, image=image, is_work=is_work)
            return Exhibit(f"{name} is an image, and you cannot be shown images", unseen=True)
        if (text := as_text(content)) is None:
            return Exhibit(f"{name} is not text, and cannot be shown")
        text = self._run.journal.redacted(text)
        if tokens and (cut := middle_cut(text, tokens)) != text:
            self._shown_whole.discard(path)
            text = cut
        return Exhibit(name, text, is_work=is_work)

    async def _render(self, path: str) -> Image | None:
        from iterant.tools.screenshots import screenshot

        encoded = await screenshot(self._workspace.commands.shell, self._workspace.root / path)
        return Image("image/png", encoded) if encoded else None


def _diff(old: str, new: str, *, all_of_it: bool) -> str:
    """Empty where the new text is a rewrite, which reads better by itself."""
    before, after = old.splitlines(), new.splitlines()
    context = len(before) if all_of_it else CONTEXT_LINES
    lines = list(difflib.unified_diff(before, after, n=context, lineterm=""))[2:]
    is_rewrite = not any(line.startswith(" ") and line.strip() for line in lines)
    return "" if is_rewrite else "\n".join(lines)
