"""Listing and downloading the files of a repository on the Hugging Face hub.

This uses the hub library's connection, token and cache but not its downloader, which throws a
partial file away when it is interrupted and describes the machine in its user agent.
"""

import contextlib
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import httpx2
import huggingface_hub

from iterant.models.base import ModelError
from iterant.models.local.job import Job

_TIMEOUT = httpx2.Timeout(120, connect=10)
_TRIES_WITHOUT_PROGRESS = 3
_PIECE = 1 << 20


@dataclass(frozen=True)
class Listing:
    repo: str
    commit: str
    files: list[str]


def list_files(repo: str) -> Listing:
    """Raise "unknown_model" if the hub says no, and "outage" if it gives no clear answer."""
    try:
        response = huggingface_hub.get_session().get(
            f"{_endpoint()}/api/models/{repo}", headers=_headers(), timeout=30
        )
        _check(response, repo)
        about = response.json()
        if not re.fullmatch(r"[0-9a-f]{40,64}", about["sha"]):
            raise ValueError("no commit in its answer")
        return Listing(repo, about["sha"], [file["rfilename"] for file in about["siblings"]])
    except (httpx2.HTTPError, OSError, ValueError, KeyError, TypeError) as error:
        raise _outage(repo, error) from error


def download(listing: Listing, file: str, folder: Path, job: Job) -> None:
    """Put a file in `folder`, whole or not at all, going on from where an earlier try stopped."""
    target = folder / Path(file).name
    if target.exists() or _link_from_hub_cache(listing, file, target):
        return
    partial = folder / f"{target.name}.{listing.commit[:12]}.part"
    partial.touch()
    failures = 0
    while True:
        before = partial.stat().st_size
        try:
            checksum = _append(listing, file, partial, job)
            break
        except httpx2.HTTPError as error:
            failures = 1 if partial.stat().st_size > before else failures + 1
            if failures == _TRIES_WITHOUT_PROGRESS:
                raise _outage(listing.repo, error) from error
            job.pause(failures / 2)
    if checksum and _sha256(partial) != checksum:
        partial.unlink()
        raise ModelError("outage", f"{file} arrived damaged and was removed; try again.")
    partial.replace(target)


def _append(listing: Listing, file: str, partial: Path, job: Job) -> str | None:
    """Add the missing bytes. Give the SHA-256 of the whole, where the hub states it."""
    url = huggingface_hub.hf_hub_url(
        listing.repo, file, revision=listing.commit, endpoint=_endpoint()
    )
    # Asking for the last byte again keeps the range valid when nothing is missing.
    done = max(partial.stat().st_size - 1, 0)
    headers = _headers() | {"Accept-Encoding": "identity"}
    if done:
        headers["Range"] = f"bytes={done}-"
    session = huggingface_hub.get_session()
    with session.stream("GET", url, headers=headers, timeout=_TIMEOUT) as response:
        _check(response, listing.repo)
        if response.status_code != httpx2.codes.PARTIAL_CONTENT:
            done = 0
        length = response.headers.get("Content-Length")
        total = done + int(length) if length else None
        with partial.open("r+b") as out:
            out.seek(done)
            out.truncate()
            for piece in response.iter_bytes(_PIECE):
                done += out.write(piece)
                if done >= _PIECE:  # the small files beside the weights are not worth a bar
                    job.progress(f"Downloading {listing.repo}/{file}", done, total)
        stated = [*response.history, response][0].headers.get("X-Linked-Etag", "").strip('"')
    return stated if re.fullmatch(r"[0-9a-f]{64}", stated) else None


def _link_from_hub_cache(listing: Listing, file: str, target: Path) -> bool:
    found = huggingface_hub.try_to_load_from_cache(listing.repo, file, revision=listing.commit)
    if isinstance(found, str):
        with contextlib.suppress(OSError):  # another disk: download it instead
            target.hardlink_to(Path(found).resolve())
    return target.exists()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _headers() -> dict[str, str]:
    token = huggingface_hub.get_token()
    return {"User-Agent": "iterant"} | ({"Authorization": f"Bearer {token}"} if token else {})


def _check(response: httpx2.Response, repo: str) -> None:
    # Without a token, the hub answers 401 for a repository that does not exist.
    if response.status_code in (401, 403, 404):
        raise ModelError(
            "unknown_model",
            f"The hub does not serve {repo} (HTTP {response.status_code}): check the name, or "
            "set HF_TOKEN if the model is private or gated.",
        )
    response.raise_for_status()


def _outage(repo: str, error: Exception) -> ModelError:
    cause = str(error) or type(error).__name__
    if isinstance(error, httpx2.HTTPStatusError):
        cause = f"HTTP {error.response.status_code}"
    return ModelError(
        "outage",
        f"Cannot get {repo} from the hub ({cause}): try again when it can be reached, or name a "
        "file with --model local:PATH.gguf.",
    )
