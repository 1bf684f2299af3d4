"""Who could do the work: a provider's model, a coding agent or the embedded model."""

import ctypes
import os
import shutil
import sys
from typing import TYPE_CHECKING

from iterant import extras
from iterant.agents import NAMES
from iterant.api.models import model_in_environment
from iterant.errors import UsageError
from iterant.fronts.doctor.finding import Finding
from iterant.fronts.doctor.machine import linux_install
from iterant.models.local import weights
from iterant.models.providers import PROVIDERS
from iterant.models.registry import default_model, open_model, require_azure_deployment

if TYPE_CHECKING:
    from iterant.config.file import Config


def keys() -> Finding:
    names = dict.fromkeys(name for row in PROVIDERS.values() for name in row.key_variables)
    if found := [name for name in names if os.environ.get(name, "").strip()]:
        return Finding("keys", "ok", f"{', '.join(found)} (not tried)")
    *usual, last = (row.usual_key_variable for row in PROVIDERS.values() if row.default)
    remedy = f"To use a hosted model, set {', '.join(usual)} or {last}."
    return Finding("keys", "missing", "no provider's key is set", remedy)


def agents() -> Finding:
    if found := [name for name in NAMES if shutil.which(name)]:
        return Finding("agents", "ok", f"{', '.join(found)} (not started); use --agent {found[0]}")
    remedy = "To use --agent, install one, as with: npm install -g @anthropic-ai/claude-code"
    return Finding("agents", "missing", f"none of {', '.join(NAMES)} is on the PATH", remedy)


def model(config: "Config | None", *, has_agent: bool) -> Finding:
    """The one that a run gets when it names none."""
    chosen = model_in_environment()
    try:
        written = config.run_options("iterate", model_overridden=bool(chosen)) if config else {}
        name, why = chosen or written.get("model"), "from ITERANT_MODEL"
        if config and not chosen:
            why = f"from {config.path.name}"
        if not name:
            name, why = default_model()[0], "since its provider's key is set"
            if name == "local":
                require_azure_deployment()
                return _by_default_embedded(has_agent=has_agent)
        open_model(name, base_url=written.get("base_url"), api_key=written.get("api_key"))
    except UsageError as error:
        return Finding("model", "problem", str(error))
    return Finding("model", "ok", f"{name}, {why}")


def _by_default_embedded(*, has_agent: bool) -> Finding:
    if extras.is_installed("local") and _has_openmp():
        return Finding("model", "ok", "local, the small embedded model, since no other is named")
    if has_agent:
        return Finding("model", "missing", "none, so a run needs --agent or --model")
    remedy = "Set a key, install an agent or the embedded model, or name a model in ITERANT_MODEL."
    return Finding("model", "problem", "nothing is here to do the work", remedy)


def embedded_model() -> Finding:
    name = "embedded model"
    if not extras.is_installed("local"):
        return Finding(name, "missing", "not installed", f"Run: {extras.install_command('local')}")
    if not _has_openmp():
        remedy = linux_install("libgomp1", dnf="libgomp", pacman="libgomp", apk="libgomp")
        return Finding(name, "missing", "it needs the system's OpenMP library", remedy)
    if found := weights.downloaded_default():
        return Finding(name, "ok", f"{found.name}, in {weights.cache()}")
    said = f"installed; its first run downloads the weights to {weights.cache()}"
    return Finding(name, "ok", said)


def _has_openmp() -> bool:
    try:
        return sys.platform != "linux" or bool(ctypes.CDLL("libgomp.so.1"))
    except OSError:
        return False
