"""The real coding agents that `.ci/run` installs, each beside a scripted model and cut off.

    with RealAgent("claude", tmp_path) as claude:
        claude.script(claude.write(root / "a.py", "x = 1\n"), claude.shell("pytest -q"), "Done.")
        ran = claude.iterant("iterate", "fix it", "--agent", "claude", cwd=root)
    claude.requests  # the bodies that the model got

Agents report to their makers by default. So whatever is started here has an environment of its
own, a scratch home and a dummy key, in a network namespace that has only loopback. The model's
socket is made in that namespace and served from the test, so a script may be a function.

CI leaves aider out, and reads its output from samples. To run it too, make a virtual environment
named `aider` in `INSTALLED`, and install `aider-chat` into that.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer
from support.command import BIN, finish
from support.gemini_server import GeminiServer
from support.loopback_server import call
from support.responses_server import ResponsesServer
from support.toolchains import TOOLS

# Apart from the other tools, so that `need` puts no agent on a test's PATH.
INSTALLED = TOOLS / "agents"
KEY = "dummy-key-for-the-stand-in"

# It keeps the namespace for as long as the test holds the other end of its standard input.
_HOLDER = """
import fcntl, socket, struct
inside, test = socket.socket(), socket.socket(fileno=0)
fcntl.ioctl(inside, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
assert [name for _, name in socket.if_nameindex()] == ["lo"]
socket.send_fds(test, [b"."], [inside.fileno()])
inside.close()
test.recv(1)
"""


class _Claude:
    program = "node_modules/@anthropic-ai/claude-code-linux-*/claude"
    server = AnthropicServer

    def configure(self, home, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def shell(self, command):
        return call("Bash", command=command)

    def write(self, path, text):
        return call("Write", file_path=str(path), content=text)


class _Codex:
    program = "node_modules/.bin/codex"
    server = ResponsesServer

    def configure(self, home, url):
        settings = f"""
            model = "gpt-4.1"
            model_provider = "stand-in"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            [model_providers.stand-in]
            name = "stand-in"
            base_url = "{url}"
            wire_api = "responses"
            env_key = "STAND_IN_KEY"
        """
        _save(home / ".codex/config.toml", settings)
        return {"STAND_IN_KEY": KEY}

    def shell(self, command):
        return call("exec_command", cmd=command, login=False)

    def write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return self.shell(f"apply_patch <<'PATCH'\n{patch}\nPATCH")


class _Opencode:
    program = "node_modules/opencode-linux-*/bin/opencode"
    server = ChatServer

    def configure(self, home, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": KEY},
            "models": {"model": {"cost": {"input": 3, "output": 15}}},
        }
        settings = {"model": "stand-in/model", "provider": {"stand-in": provider}}
        settings |= {"share": "disabled", "agent": {"title": {"disable": True}}}
        _save(home / ".config/opencode/opencode.json", json.dumps(settings))
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off}

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def write(self, path, text):
        return call("write", filePath=str(path), content=text)


class _Gemini:
    program = "node_modules/.bin/gemini"
    server = GeminiServer

    def configure(self, home, url):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
        }
        _save(home / ".gemini/settings.json", json.dumps(settings))
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}

    def shell(self, command):
        return call("run_shell_command", command=command)

    def write(self, path, text):
        return call("write_file", file_path=str(path), content=text)


class _Aider:
    """It has no tools: an edit is a block in the reply, and it runs the checks itself."""

    program = "aider/bin/aider"
    server = ChatServer

    def configure(self, home, url):
        _save(home / ".aider.conf.yml", "model: gpt-4o\nanalytics-disable: true\nmap-tokens: 0\n")
        return {
            "OPENAI_API_BASE": url,
            "OPENAI_API_KEY": KEY,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "AIDER_CHECK_UPDATE": "false",
        }

    def shell(self, command):
        return f"```bash\n{command}\n```\n"

    def write(self, path, text):
        old = path.read_text() if path.exists() else ""
        return f"{path.name}\n```\n<<<<<<< SEARCH\n{old}=======\n{text}>>>>>>> REPLACE\n```\n"


KINDS = {
    kind.__name__[1:].lower(): kind() for kind in (_Claude, _Codex, _Gemini, _Opencode, _Aider)
}


class RealAgent:
    """`folder` gets its home. `options` go to the model's server, as `key="another"` does."""

    def __init__(self, name, folder, **options):
        self._name, self._kind = name, KINDS[name]
        self.shell, self.write = self._kind.shell, self._kind.write  # steps, in its own tools
        self.home = Path(folder, f"{name}-home")
        self.server = self._kind.server(**{"key": KEY, **options})
        self.server.check = lambda body: None  # agents use fields that the SDKs do not list
        self.requests = self.server.requests

    def script(self, *steps):
        """The model's next replies, or one function of a request's body."""
        self.server.script = steps[0] if steps and callable(steps[0]) else list(steps)

    def __enter__(self):
        path = os.pathsep.join([str(self._link_programs()), str(BIN), os.defpath])
        with ExitStack() as self._stack:
            self.server.use_socket(self._open_namespace())
            self._stack.enter_context(self.server)
            self.env = {
                "PATH": path,
                "HOME": str(self.home),
                "LANG": "C.UTF-8",
                "DO_NOT_TRACK": "1",
                "PYTHONDONTWRITEBYTECODE": "1",
                "ITERANT_HOME": os.environ.get("ITERANT_HOME", str(self.home / "iterant")),
                **self._kind.configure(self.home, self.server.url),
            }
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *command, cwd, **variables):
        """Start any program in the namespace, with pipes to it."""
        enter = [shutil.which("nsenter"), f"--target={self._holder.pid}", "--user", "--net"]
        return subprocess.Popen(
            [*enter, "--preserve-credentials", *map(str, command)],
            cwd=cwd,
            env={**self.env, "PWD": str(cwd), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self, *command, cwd, stdin=b"", **variables):
        return finish(self.start(*command, cwd=cwd, **variables), stdin)

    def iterant(self, *arguments, **options):
        return self.run(BIN / "iterant", *arguments, **options)

    def _link_programs(self):
        program = min(INSTALLED.glob(self._kind.program), default=None)
        node = shutil.which("node") or shutil.which("node", path=TOOLS / "bin")
        if not (program and node):
            pytest.skip(f"needs {self._name} in {INSTALLED}; see tests/support/real_agents.py")
        folder = self.home / "bin"
        folder.mkdir(parents=True, exist_ok=True)
        for name, target in {self._name: program, "node": node}.items():
            if not (folder / name).exists():
                (folder / name).symlink_to(target)
        return folder

    def _open_namespace(self):
        """A socket that belongs to a new network namespace."""
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            pytest.skip("needs unshare and nsenter, to keep the agent off the network")
        unshare = ["unshare", "--map-current-user", "--keep-caps", "--net"]
        ours, theirs = socket.socketpair()
        with theirs:
            self._holder = self._stack.enter_context(
                subprocess.Popen(
                    [*unshare, sys.executable, "-IS", "-c", _HOLDER],
                    stdin=theirs,
                    stderr=subprocess.PIPE,
                )
            )
        self._stack.enter_context(ours)
        _, sockets, _, _ = socket.recv_fds(ours, 1, 1)
        if not sockets:
            pytest.skip(f"needs a network namespace: {self._holder.stderr.read().decode()}")
        return socket.socket(fileno=sockets[0])


def _save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
