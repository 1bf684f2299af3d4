"""A model hub on loopback, and a checkpoint small enough to convert and load in a moment."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from gguf.vocab import bytes_to_unicode

from iterant.models.base import Listener

COMMIT = "c0ffee" + "0" * 34
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class Heard(Listener):
    def __init__(self):
        self.pieces, self.hidden, self.notices, self.steps = [], [], [], []

    def text(self, piece):
        self.pieces.append(piece)

    def unseen(self, piece):
        self.hidden.append(piece)

    def notice(self, sentence):
        self.notices.append(sentence)

    def progress(self, label, done, total):
        self.steps.append((label, done, total))


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # name: {file: bytes}
        self.statuses = {}  # name: the status that it is answered with instead
        self.requests = []  # (path, headers)
        self.stall_after = None  # bytes of a file to send before waiting for `go_on` and hanging up
        self.go_on = threading.Event()
        self.damage = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()

    def downloads(self, file):
        return [headers.get("Range") for path, headers in self.requests if path.endswith(file)]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers))
        repo, _, file = self.path.removeprefix("/api/models")[1:].partition(f"/resolve/{COMMIT}/")
        if repo in hub.statuses or repo not in hub.repos:
            self._answer(hub.statuses.get(repo, 401), b"no")
        elif not file:
            siblings = [{"rfilename": name} for name in hub.repos[repo]]
            self._answer(200, json.dumps({"sha": COMMIT, "siblings": siblings}).encode())
        else:
            data = hub.repos[repo][file]
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            body = data[start:-1] + b"?" if hub.damage else data[start:]
            self._answer(206 if start else 200, body, hashlib.sha256(data).hexdigest())

    def _answer(self, status, body, checksum=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if checksum:
            self.send_header("X-Linked-Etag", f'"{checksum}"')
        self.end_headers()
        limit = self.server.stall_after
        self.wfile.write(body[:limit])
        if limit and len(body) > limit:
            self.server.go_on.wait(30)

    def log_message(self, *_):
        pass


def checkpoint(template=CHATML, **settings):
    """The files of a one-layer model with random weights and a token for each byte."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*special, *bytes_to_unicode().values(), "ab"]
    config = {
        "model_type": "llama",
        "vocab_size": len(tokens),
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "added_tokens": [{"id": i, "content": t, "special": True} for i, t in enumerate(special)],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {token: i for i, token in enumerate(tokens)}, "merges": ["a b"]},
    }
    shapes = {"embed_tokens": (len(tokens), 64), "norm": (64,)}
    shapes |= {f"layers.0.{name}_layernorm": (64,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (64, 64) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (64, 64) for name in ("gate", "up", "down")}
    random, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = random.normal(0, 0.1, shape).astype("<f2").tobytes()
        span = [len(data), len(data) + len(values)]
        header[f"model.{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": span}
        data += values
    head = json.dumps(header).encode()
    return {
        "config.json": json.dumps(config | settings).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": template}).encode(),
        "model.safetensors": len(head).to_bytes(8, "little") + head + data,
    }


def smollm3_checkpoint(template=CHATML):
    files = checkpoint(template, model_type="smollm3", no_rope_layer_interval=4)
    files["tokenizer.json"] = files["tokenizer.json"].replace(b'"Digits"', b'"Split"')
    return files | {"tokenizer_config.json": b"{}", "chat_template.jinja": template.encode()}


def save(files, folder):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder
