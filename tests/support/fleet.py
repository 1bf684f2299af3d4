"""Workers as real processes, each with its own home, as if on a machine of its own."""

import asyncio
import signal
import subprocess

from support import services
from support.command import BIN, environment, wait_until

from iterant.api.launch import Job
from iterant.store.runs import Store

LEASE = "6s"  # short, so that takeovers are quick; long enough for a busy machine


class Worker:
    def __init__(self, fleet, name, flags, variables):
        self.home, self._log = fleet.folder / name, fleet.folder / f"{name}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [BIN / "iterant", "worker", "--temporal", fleet.address, *map(str, flags)],
                cwd=fleet.folder,
                env=environment(**fleet.variables | {"ITERANT_HOME": str(self.home)} | variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        wait_until(lambda: "Taking runs" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)


class Fleet:
    """A new store, and so a new queue. Leaving it as a context ends its workers."""

    def __init__(self, folder, store=None):
        self.folder = folder
        self.address = services.temporal().address
        self.store = store or services.postgres().new_database()
        self.variables = {"ITERANT_STORE": self.store, "ITERANT_LEASE": LEASE}
        self._workers = []

    def worker(self, *flags, **variables):
        self._workers.append(Worker(self, f"worker{len(self._workers)}", flags, variables))
        return self._workers[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._workers:
            worker.kill()
            print(worker.log[-4000:])
            assert "Traceback" not in worker.log


def job(server, text="Name a fruit", *, run=None, answer=None, **options):
    options = {"model": "openai:scripted", "base_url": server.url, "criteria": []} | options
    return Job(run or Store.new_id(), "iterate", text, options, answer)


async def until(condition):
    return await asyncio.to_thread(wait_until, condition)


def workflows(client, store):
    return client.list_workflows(f"TaskQueue = 'iterant-{store.database.identity}'")


def everything_in(store):
    tables = ("runs", "entries", "blobs", "binary_blobs", "submissions")
    return str([store.database.query(f"SELECT * FROM {table}") for table in tables])
