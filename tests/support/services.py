"""Real PostgreSQL, PgBouncer and Temporal servers on loopback, started once for each process.

A test that needs one that is not installed skips, and says so. `.ci/run` installs all.
"""

import atexit
import functools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.command import wait_until

PASSWORD = "open-sesame-4711"
HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def _program(name, package):
    debian = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian)]))
    if not found:
        pytest.skip(f"{package} is not installed; .ci/run installs it")
    return Path(found).resolve()


def _folder():
    folder = Path(tempfile.mkdtemp(prefix="iterant-service-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class Service:
    def __init__(self, command, folder, ready, **options):
        self._log = folder / "log"
        self._command, self._ready, self._options = command, ready, options | {"cwd": folder}
        self.start()
        atexit.register(self.stop)

    def start(self):
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
        wait_until(lambda: self._process.poll() is not None or self._ready())
        assert self._process.poll() is None, self._log.read_text()

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()


class Postgres:
    def __init__(self, *, durable=False):
        self._psycopg = pytest.importorskip("psycopg")
        initdb, folder = _program("initdb", "PostgreSQL"), _folder()
        self.port = free_port()
        (folder / "password").write_text(PASSWORD)
        account = {}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(folder, "nobody")
            (folder / "password").chmod(0o644)
            account = {"user": "nobody", "extra_groups": []}
        # A collation that is not bytewise, as most servers have.
        setup = "-D data -U iterant --pwfile password -A scram-sha-256 -E UTF8 --no-sync"
        setup += " --locale C --locale-provider icu --icu-locale en"
        made = subprocess.run([initdb, *setup.split()], cwd=folder, capture_output=True, **account)
        assert made.returncode == 0, made.stderr.decode()
        command = [initdb.with_name("postgres"), "-D", "data", "-h", HOST, "-p", str(self.port)]
        command += ["-k", "", *([] if durable else ["-F"])]
        self.service = Service(command, folder, self._answers, **account)

    def url(self, database):
        return f"postgresql://iterant:{PASSWORD}@{HOST}:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def execute(self, sql):
        with self._psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _answers(self):
        try:
            self.execute("SELECT 1")
        except self._psycopg.OperationalError:
            return False
        return True


class PgBouncer:
    """In transaction mode. It clears a session after each one, as if the next went elsewhere."""

    def __init__(self):
        program, server, folder = _program("pgbouncer", "PgBouncer"), postgres(), _folder()
        self.port = free_port()
        # A role called iterant would find that schema by the default search path.
        server.execute(f"CREATE ROLE pooled LOGIN PASSWORD '{PASSWORD}'")
        (folder / "users").write_text(f'"pooled" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_reset_query_always = 1\n"
        )
        command = [program, "pgbouncer.ini"]
        if os.geteuid() == 0:  # it refuses to run as root
            command += ["--user", "nobody"]
        self.service = Service(command, folder, self._answers)

    def new_database(self):
        name = postgres().new_database("OWNER pooled").rpartition("/")[2]
        return f"postgresql://pooled:{PASSWORD}@{HOST}:{self.port}/{name}"

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Temporal:
    def __init__(self):
        pytest.importorskip("temporalio")
        program, folder, port = _program("temporal", "Temporal's command"), _folder(), free_port()
        self.address = f"{HOST}:{port}"
        # None of the developer's settings, no web page, and no asking its makers for news.
        env = {"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        command = [program, "server", "start-dev", "--headless", "--ip", HOST, "--port", str(port)]
        command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
        probe = [program, "operator", "namespace", "describe", "-n", "default"]
        probe += ["--address", self.address]

        def answers():
            return subprocess.run(probe, env=env, capture_output=True).returncode == 0

        self.service = Service(command, folder, answers, env=env)


postgres = functools.cache(Postgres)
pgbouncer = functools.cache(PgBouncer)
temporal = functools.cache(Temporal)
