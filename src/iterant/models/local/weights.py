"""From what follows `local:` to a GGUF file on this machine."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from iterant.errors import UsageError
from iterant.models.base import ModelError
from iterant.models.local.job import Job

_NEWEST = "HuggingFaceTB/SmolLM3-3B"  # a default that was chosen without it is worth choosing again
# What plain `local` tries, best first. All are under the Apache 2.0 licence.
DEFAULTS = (
    "Qwen/Qwen3-4B-GGUF",
    "unsloth/Qwen3-4B-Instruct-2507-GGUF",
    _NEWEST,
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
)
_NOTE = "default-model"  # in the cache: the one that was chosen, then those it was chosen among
_PREFERRED_QUANTS = ("Q4_K_M", "Q4_0", "Q4_K_S", "Q5_K_M", "Q6_K", "Q8_0")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(:\w+|/.+\.gguf)?", re.ASCII | re.IGNORECASE)
_SHARD = re.compile(r"-(\d{5})-of-\d{5}(?=\.gguf$)")
_CHECKPOINT_SETTINGS = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)


@dataclass(frozen=True)
class HubName:
    repo: str
    selector: str = ""  # nothing, ":QUANT" or "/file.gguf"

    def __str__(self) -> str:
        return self.repo + self.selector


@dataclass(frozen=True)
class Weights:
    name: str  # what to write after `local:` to get these again
    file: Path


Source = Path | HubName | None


def cache() -> Path:
    named = os.environ.get("ITERANT_CACHE")
    return Path(named).expanduser().absolute() if named else platformdirs.user_cache_path("iterant")


def parse_source(text: str | None) -> Source:
    if not text:
        return None
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if os.path.exists(path):
        return path
    match = _HUB_NAME.fullmatch(text)
    means_a_file = _is_gguf(text) and (text.count("/") < 2 or os.path.isdir(text.split("/")[0]))
    if not match or means_a_file:
        raise UsageError(
            f"There is no model at {path}: after local: give a GGUF file, a folder, or a hub "
            "repository as OWNER/NAME."
        )
    return HubName(match[1], match[2] or "")


def find(source: Source, job: Job) -> Weights:
    try:
        if source is None:
            return _default(job)
        if isinstance(source, HubName):
            return _cached(source) or _from_hub(source, job)
        return _from_folder(source, job) if source.is_dir() else Weights(str(source), source)
    except OSError as error:
        raise ModelError(
            "refused",
            f"Cannot prepare the model in {cache()} ({error}): make room there, or name another "
            "folder in ITERANT_CACHE.",
        ) from error


def downloaded_default() -> Weights | None:
    """What plain `local` would load without the network."""
    try:
        match = _HUB_NAME.fullmatch(_read_note()[0])
        names = [HubName(match[1], match[2] or "")] if match else map(HubName, DEFAULTS)
        return next(filter(None, map(_cached, names)), None)
    except OSError:
        return None


def _read_note() -> list[str]:
    note = cache() / _NOTE
    return (note.read_text("utf-8", "replace").strip() if note.exists() else "").split("\n")


def _default(job: Job) -> Weights:
    note = cache() / _NOTE
    remembered, *chosen_among = _read_note()
    if match := _HUB_NAME.fullmatch(remembered):
        weights = find(HubName(match[1], match[2] or ""), job)
        if match[1] in DEFAULTS[DEFAULTS.index(_NEWEST) + 1 :] and _NEWEST not in chosen_among:
            job.notice(f"There is a better default now, {_NEWEST}: delete {note} to move to it.")
    else:
        try:
            weights = _first_served(job)
        except ModelError as error:
            # Make do with what is here, but choose properly once the hub answers again.
            at_hand = downloaded_default()
            if at_hand is None or error.kind == "refused":
                raise
            job.notice(f"The hub cannot be used now, so this run uses local:{at_hand.name}.")
            return at_hand
        _write_whole(note, "\n".join([weights.name, *DEFAULTS, ""]))
    job.notice(f"Using the embedded model local:{weights.name}.")
    return weights


def _first_served(job: Job) -> Weights:
    from iterant.models.local import hub

    for repo in DEFAULTS:
        try:
            hub.list_files(repo)  # even if cached: a proxy that refuses everything is no verdict
            return find(HubName(repo), job)
        except ModelError as error:
            if error.kind != "unknown_model":
                raise
    raise ModelError(
        "unknown_model",
        f"The hub serves none of the default models ({', '.join(DEFAULTS)}): check HF_TOKEN and "
        "HF_ENDPOINT, or name a file with --model local:PATH.gguf.",
    )


def _folder_of(repo: str) -> Path:
    return cache() / "models" / repo.replace("/", "--")


def _index(repo: str) -> dict[str, list[str]]:
    """For each selector whose files are complete: its exact name and its file."""
    try:
        return dict(json.loads((_folder_of(repo) / "index.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _cached(wanted: HubName) -> Weights | None:
    name, file = _index(wanted.repo).get(wanted.selector, ("", ""))
    path = _folder_of(wanted.repo) / file
    return Weights(name, path) if path.is_file() else None


def _from_hub(wanted: HubName, job: Job) -> Weights:
    from iterant.models.local import hub

    listing = hub.list_files(wanted.repo)
    folder = _folder_of(wanted.repo)
    with job.locked(folder):
        if made_meanwhile := _cached(wanted):
            return made_meanwhile
        if any(map(_is_gguf, listing.files)) or wanted.selector.startswith("/"):
            first = _pick_gguf(listing.files, wanted.selector, wanted.repo)
            for file in listing.files:
                if _SHARD.sub("", file) == _SHARD.sub("", first):
                    hub.download(listing, file, folder, job)
            exact, path = f"/{first}", folder / Path(first).name
        else:
            from iterant.models.local import convert

            quant = convert.check_quant(wanted.selector[1:], wanted.repo)
            exact, path = wanted.selector, folder / f"{quant or 'converted'}.gguf"
            parts = [file for file in listing.files if re.fullmatch(r"model.*\.safetensors", file)]
            if not parts:
                raise _no_weights(wanted.repo)
            staging = folder / listing.commit
            staging.mkdir(exist_ok=True)
            for file in set(_CHECKPOINT_SETTINGS) & set(listing.files):
                hub.download(listing, file, staging, job)
            convert.check_supported(staging, wanted.repo)  # before gigabytes are spent
            for file in parts:
                hub.download(listing, file, staging, job)
            _convert(staging, path, wanted.repo, quant, job)
            shutil.rmtree(staging)
        weights = Weights(wanted.repo + exact, path)
        entries = dict.fromkeys((wanted.selector, exact), (weights.name, path.name))
        _write_whole(folder / "index.json", json.dumps({**_index(wanted.repo), **entries}))
    return weights


def _from_folder(folder: Path, job: Job) -> Weights:
    files = sorted(file for file in folder.iterdir() if file.is_file())
    if any(_is_gguf(file.name) for file in files):
        path = folder / _pick_gguf([file.name for file in files], "", str(folder))
        return Weights(str(path), path)
    if not any(file.match("model*.safetensors") for file in files):
        raise _no_weights(str(folder))
    # One file for each folder: a checkpoint that was trained further replaces its last version.
    home = cache() / "converted" / _digest(str(folder))
    state = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    path = home / f"{_digest(repr(state))}.gguf"
    with job.locked(home):
        if not path.exists():
            for stale in home.glob("*.gguf"):
                stale.unlink()
            _convert(folder, path, folder.name, None, job)
    return Weights(str(folder), path)


def _convert(folder: Path, target: Path, name: str, quant: str | None, job: Job) -> None:
    from iterant.models.local.convert import convert

    partial, label = target.with_suffix(".part"), f"Converting {name}"
    try:
        convert(folder, partial, name, quant, lambda done, total: job.progress(label, done, total))
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave a hollow file with a good name
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _pick_gguf(files: Sequence[str], selector: str, where: str) -> str:
    """The file to load: of a model in several parts, the first part."""
    models = [
        file
        for file in sorted(files, key=lambda file: (len(file), file))
        if _is_gguf(file)
        and not re.search("mmproj|imatrix", file, re.IGNORECASE)  # companions, not models
        and not ((shard := _SHARD.search(file)) and int(shard[1]) > 1)
    ]
    if selector.startswith("/"):
        fitting = [file for file in models if file == selector[1:]]
    else:
        fitting = [
            file
            for quant in ([selector[1:]] if selector else _PREFERRED_QUANTS)
            for file in models
            if re.search(rf"(^|[-._/]){quant}[-.]", file, re.IGNORECASE)
        ]
    if not fitting and not selector and len(models) == 1:
        return models[0]
    if not fitting:
        offer = f"name one of {', '.join(models[:12])}" if models else "name another model"
        raise ModelError(
            "unknown_model", f"{where} has no {selector[1:] or 'obvious'} file to load: {offer}."
        )
    return fitting[0]


def _no_weights(where: str) -> ModelError:
    return ModelError(
        "unknown_model",
        f"{where} holds neither a GGUF file nor safetensors weights: name a GGUF file or a GGUF "
        "repository.",
    )


def _is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _write_whole(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    partial.write_text(text, "utf-8")
    partial.replace(path)
