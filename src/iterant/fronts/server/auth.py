"""Authentication: who is asking, and what their key lets them use."""

import functools
import hashlib
import hmac
import ipaddress
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from starlette.requests import HTTPConnection

from iterant.config.file import Config
from iterant.config.settings import ApiKeyAuth, Security
from iterant.errors import UsageError

TOKEN_VARIABLE = "ITERANT_TOKEN"
_NOT_AUTHENTICATION = ("security.max_string_length", "security.sanitization_enabled")


@dataclass(frozen=True)
class Principal:
    name: str  # stored with each run, so it must not give the key away
    scopes: tuple[str, ...]


# With no keys, whoever reaches the loopback address is taken to be the operator.
OWNER = Principal("local", ("*",))


@dataclass(frozen=True)
class Keys:
    holders: Mapping[bytes, Principal]  # by the digest of the key
    api_key: ApiKeyAuth | None = None  # where else than `Authorization` a key may come

    def authenticate(self, request: HTTPConnection) -> Principal | None:
        if not self.holders:
            return OWNER
        # Digests are all of one length, and every one is compared, so timing tells nothing.
        offered = [_digest(key) for key in self._offered(request)]
        found = [
            principal
            for given in offered
            for digest, principal in self.holders.items()
            if hmac.compare_digest(given, digest)
        ]
        return found[0] if found else None

    def _offered(self, request: HTTPConnection) -> list[str]:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        offered = [token] if scheme.lower() == "bearer" else []
        if self.api_key:
            place: Mapping[str, str] = request.headers
            if self.api_key.location != "header":
                place = (
                    request.cookies if self.api_key.location == "cookie" else request.query_params
                )
            offered.insert(0, place.get(self.api_key.header_name, ""))
        return [key.strip() for key in offered]


def read_keys(config: Config | None) -> Keys:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    holders = {_digest(token): Principal(_name(token), ())} if token else {}
    if config is None or not config.settings.security.enabled:
        return Keys(holders)
    security = config.settings.security
    lacking = [key for key in config.unread_security() if key not in _NOT_AUTHENTICATION]
    if security.type not in (None, "api_key"):
        lacking.insert(0, f"security.type {security.type}")
    if lacking:
        raise UsageError(
            f"{config.path.name} asks for {lacking[0]}, which iterant cannot enforce; "
            f"use security.auth.api_key or {TOKEN_VARIABLE} instead."
        )
    api_key = security.auth.api_key
    for each in api_key.keys if api_key else ():
        holders[_digest(each.key)] = Principal(_name(each.key), _implied(each.scopes, security))
    if not holders and security.model_fields_set & {"enabled", "auth"}:
        raise UsageError(
            f"{config.path.name} turns security on but has no key; "
            f"add one to security.auth.api_key.keys, or set {TOKEN_VARIABLE}."
        )
    return Keys(holders, api_key if api_key and api_key.keys else None)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _implied(scopes: Iterable[str], security: Security) -> tuple[str, ...]:
    held, new = set[str](), set(scopes)
    while new:
        held |= new
        new = {each for scope in new for each in security.scope_hierarchy.get(scope, ())} - held
    return tuple(sorted(held))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


@functools.cache
def _name(key: str) -> str:
    """Slow and short, so that someone who reads the store cannot cheaply guess a weak key."""
    return "key-" + hashlib.pbkdf2_hmac("sha256", _digest(key), b"iterant", 50_000, 12).hex()
