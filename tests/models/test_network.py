"""Proxies and certificates are taken from the environment, as the providers' SDKs take them."""

import os
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from support.chat_server import ChatServer
from support.talk import Talk

from iterant.errors import UsageError
from iterant.models.base import ModelError
from iterant.models.registry import open_model

HOST = "models.test"
pytestmark = pytest.mark.usefixtures("short_waits")


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    """No proxy or bundle of the developer's, and every name leads to loopback."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))


@pytest.fixture
def server(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST, "127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ChatServer(["ok"], tls=tls) as running:
        running.far_url = running.url.replace("127.0.0.1", HOST)
        yield running


class Tunnel(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.asked.append(self.path)
        allowed = self.headers["Proxy-Authorization"] == "Basic bWU6aHVudGVyMg=="
        self.send_response(200 if allowed else 407)
        self.end_headers()
        with socket.create_connection(("127.0.0.1", int(self.path.partition(":")[2]))) as far:
            other = {far: self.connection, self.connection: far}
            while allowed:
                side = select.select(list(other), [], [])[0][0]
                if not (data := side.recv(65536)):
                    break
                other[side].sendall(data)


@pytest.fixture
def proxy(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as running:
        running.asked, running.url = [], f"http://me:hunter2@127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


async def answer(url):
    talk = Talk(open_model("openai:o3", base_url=url))
    try:
        return (await talk.ask()).message.text
    finally:
        await talk.model.close()


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"])
async def test_a_proxy_is_used(server, proxy, monkeypatch, variable):
    monkeypatch.setenv(variable, proxy.url)
    assert await answer(server.far_url) == "ok"
    assert [asked.partition(":")[0] for asked in proxy.asked] == [HOST]


async def test_no_proxy_is_obeyed(server, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", f"other.test,{HOST}")
    assert (await answer(server.far_url), proxy.asked) == ("ok", [])


async def test_this_machine_is_reached_without_the_proxy_but_with_the_bundle(
    server, proxy, monkeypatch
):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert (await answer(server.url), proxy.asked) == ("ok", [])


async def test_a_proxy_that_refuses_is_named(server, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("hunter2", "hunter3"))
    with pytest.raises(ModelError, match="the proxy said: 407") as caught:
        await answer(server.far_url)
    assert "hunter3" not in str(caught.value)


async def test_a_certificate_that_is_not_trusted_stops_the_call(server, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ModelError, match="set SSL_CERT_FILE") as caught:
        await answer(server.url)
    assert (caught.value.kind, server.requests) == ("refused", [])


async def test_a_certificate_is_named_however_the_system_words_it(server, monkeypatch):
    def as_truststore_does(_):
        raise ssl.SSLCertVerificationError("Dem Zertifikat wird nicht vertraut")

    monkeypatch.setattr(ssl.SSLObject, "do_handshake", as_truststore_does)
    server._http.socket.do_handshake_on_connect = False
    with pytest.raises(ModelError, match=r"certificate of .* is not trusted \(.*Dem Zertifikat"):
        await answer(server.url)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SSL_CERT_FILE", "missing.pem"),
        ("SSL_CERT_FILE", __file__),
        ("HTTPS_PROXY", "ftp://me:hunter2@127.0.0.1"),
        ("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:port"),
        ("OPENAI_CUSTOM_HEADERS", "X-Key: hunter2é"),
        ("OPENAI_CUSTOM_HEADERS", "X Key: hunter2"),
    ],
)
async def test_a_bad_variable_is_named_and_not_shown(server, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=variable) as caught:
        await answer(server.far_url)
    assert "hunter2" not in str(caught.value)
