import asyncio
import socket
import threading
from contextlib import ExitStack, closing

import pytest
from support.a2a_caller import Caller
from support.chat_server import ChatServer

from iterant.api.launch import LocalRunner
from iterant.fronts.server.app import Server
from iterant.fronts.server.policy import Operator
from iterant.store.opening import open_store


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("ITERANT_TOKEN", raising=False)


@pytest.fixture
def serve(tmp_path):
    """Starts a scripted model and a real server in a thread, since a process is slow to start.

    Gives a caller, with the model as `.model`, the config's path as `.config`, and `.stop()`.
    """
    with ExitStack() as stack:

        def start(script=lambda body: "Fresh bread", config=None, *, keyed=True, **flags):
            model = script
            if not isinstance(script, ChatServer):
                model = stack.enter_context(ChatServer(script))
            if config is not None:
                (tmp_path / "iterant.yml").write_text(config)
            flags = {"model": "openai:scripted", "base_url": model.url} | flags
            operator = Operator(flags, tmp_path, "127.0.0.1", keyed=keyed)
            store = stack.enter_context(closing(open_store()))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            caller = Caller(f"http://127.0.0.1:{listener.getsockname()[1]}")
            server = Server(operator, store, LocalRunner(store))
            thread = threading.Thread(target=asyncio.run, args=(server.serve([listener]),))
            thread.start()

            def stop():
                server.should_exit = True
                thread.join()

            stack.callback(stop)
            caller.model, caller.config, caller.stop = model, tmp_path / "iterant.yml", stop
            caller.store = store
            return caller

        yield start
