"""A workspace travels in bundles: its new snapshots as a git pack, kept in the store.

A run's journal lists its bundles, so the files that go with any point in it can be put together
on any machine.
"""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from iterant.engine import codec
from iterant.sandbox.copies import Note, note_of, origin_of
from iterant.store.runs import Store
from iterant.store.submissions import BinaryBlobs
from iterant.workspace import git
from iterant.workspace.dependencies import Dependencies
from iterant.workspace.ignore import Inventory
from iterant.workspace.snapshots import Snapshots

KIND = "parcel"  # the stored kind of a bundle's journal entry


@dataclass(frozen=True)
class Bundle:
    name: str
    now: str  # the snapshot of the files when it was made
    snapshots: list[str]  # those that no earlier bundle holds
    pack: list[str]  # blobs
    empty_folders: list[str]
    # Only in a run's first: the ignore rules, and where the dependencies are, which stay behind.
    survey: Inventory | None = None
    links: dict[str, str] = field(default_factory=dict)
    original: str = ""  # the folder that installs in those lead back to


def bundles_of(store: Store, run: str, after: int = 0) -> list[Bundle]:
    return [codec.load(Bundle, entry.data) for entry in store.entries(run, after, kind=KIND)]


class WorkspaceCopy(Snapshots):
    """Where one machine's copy of a run's workspace is packed and unpacked."""

    def __init__(self, root: Path, store: Store, run: str) -> None:
        super().__init__(root, store.folder, run)
        self._blobs = BinaryBlobs(store.database, run)
        self._ids: dict[str, str] = {}  # by the name of a ref

    def pack(self, earlier: Sequence[Bundle]) -> Bundle:
        now = self.take()
        sent = {id for bundle in earlier for id in bundle.snapshots}
        new, pack = sorted(self._snapshots() - sent), []
        if new:
            # Snapshots have no parents, so git must be told by their trees what to leave out.
            wanted = "".join([*(f"{id}\n" for id in new), *(f"^{id}^{{tree}}\n" for id in sent)])
            command = ("pack-objects", "--revs", "--stdout", "--quiet")
            with self._using_store(), git.pipe(self._store, *command) as (requests, answers):
                requests.write(wanted.encode())
                requests.close()
                pack = self._blobs.put(answers)
        rules, links = (None, {}) if earlier else (self._rules.inventory, self._links())
        empty = self._scanner.empty_folders()
        return Bundle(Store.new_id(), now, new, pack, empty, rules, links, str(self._original))

    def mark_applied(self, bundle: Bundle) -> None:
        """Record that the folder has been as this bundle has it."""
        self._refer(bundle.name, bundle.now)

    def unpack(self, bundles: Sequence[Bundle]) -> None:
        """Make the changes that the folder has not had yet. Other edits to it stay."""
        had = [n for n, p in enumerate(bundles, 1) if (self._store / self._refs / p.name).exists()]
        start = max(had, default=0)
        if start == len(bundles):
            return
        first, last = bundles[0], bundles[-1]
        self.root.mkdir(parents=True, exist_ok=True)
        with self._using_store():
            if first.survey and not self._inventory_file.exists():
                git.write_whole(self._inventory_file, json.dumps(asdict(first.survey)))
            for bundle in bundles[start:]:
                self._take_in(bundle)
        now = self.take()
        before = bundles[start - 1].now if start else now
        self.rewrite(now, last.now, [change.path for change in self.changes(before, last.now)])
        for folder in filter(self._is_free, last.empty_folders):
            (self.root / folder).mkdir(parents=True)
        if not start:
            self._link_packages(first)
        self.mark_applied(last)

    def _link_packages(self, first: Bundle) -> None:
        original = Path(first.original or self.root)
        packages = Dependencies(original, self.root, self.root, link=True)
        for path, source in first.links.items():
            if self._is_free(path) and os.path.isdir(source):
                packages.bring_folder(Path(source), self.root / path, link=True)
        if packages.linked and first.original:
            Note(first.original, packages.linked).write(self.root)

    @property
    def _original(self) -> Path:
        origin = origin_of(self.root, self._home)
        return origin.root if origin else self.root

    def remove(self) -> None:
        """The folder and all of its snapshots: for a worker's copy."""
        for folder in (self._store, self.root):
            shutil.rmtree(folder, ignore_errors=True)
        for file in (self._store.with_suffix(".lock"), note_of(self.root)):
            file.unlink(missing_ok=True)

    def _is_free(self, path: str) -> bool:
        """Whether it can be made, and not by way of a file or of a link that the work left."""
        location = self.root / path
        nearest = next(parent for parent in location.parents if os.path.lexists(parent))
        return not os.path.lexists(location) and nearest.is_dir() and nearest.resolve() == nearest

    def _take_in(self, bundle: Bundle) -> None:
        if bundle.pack:
            with git.pipe(self._store, "index-pack", "--stdin") as (requests, answers):
                requests.writelines(self._blobs.get(bundle.pack))
                requests.close()
                answers.read()
        for id in bundle.snapshots:
            self._refer(f"snapshot-{id}", id)

    def _refer(self, name: str, id: str) -> None:
        git.write_whole(self._store / self._refs / name, f"{id}\n")

    def _snapshots(self) -> set[str]:
        """All of the run's, whoever took them."""
        with self._using_store():
            for ref in (self._store / self._refs).iterdir():
                if ref.name not in self._ids and not ref.suffix:  # else it is half written
                    self._ids[ref.name] = ref.read_text().strip()
        return set(self._ids.values())

    def _links(self) -> dict[str, str]:
        linked = [path for path in self._scanner.skipped if (self.root / path).is_symlink()]
        paths = [path.rstrip("/") for path in (*self._rules.inventory.dependencies, *linked)]
        found = {path: self._original / path for path in paths}
        return {path: os.path.realpath(at) for path, at in found.items() if at.is_dir()}
