import pytest

from iterant.sandbox import Access, Shell, backends, confine, sandbox_kind

# "bare" is Landlock where namespaces are forbidden, as in a container. "old" is a kernel whose
# Landlock cannot close Unix sockets. Both use less than this kernel offers, and run for real.
SANDBOXES = ["bubblewrap", "landlock", "landlock-bare"]
OLD_KERNELS = [f"{name}-old" for name in SANDBOXES]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


@pytest.fixture
def open_shell(root, monkeypatch):
    opened = []

    def make(mode, *, at=root, writable=True, secrets=(), **access):
        kind, *variants = mode.split("-")
        monkeypatch.setenv("ITERANT_SANDBOX", kind)
        if kind != "none" and sandbox_kind() is None:
            pytest.skip(f"{kind} does not work on this machine")
        if "bare" in variants:
            monkeypatch.setattr(backends, "has_namespaces", lambda: False)
        elif kind == "landlock" and not backends.has_namespaces():
            pytest.skip("this machine forbids namespaces")
        if "old" in variants:
            version = min(confine.landlock_version(), 4)
            monkeypatch.setattr(confine, "landlock_version", lambda: version)
        access = Access(sandbox=kind != "none", **access)
        opened.append(Shell(at, access, writable=writable, secrets=secrets))
        return opened[-1]

    yield make
    for shell in opened:
        shell.close()


@pytest.fixture(params=SANDBOXES)
def sandboxed(request):
    return request.param


@pytest.fixture(params=SANDBOXES + OLD_KERNELS)
def any_kernel(request):
    return request.param


@pytest.fixture(params=["bubblewrap", "landlock", "none"])
def mode(request):
    return request.param
