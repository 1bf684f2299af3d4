import codecs
import random

import pytest

from iterant.errors import UsageError
from iterant.text_files import as_text, decode_text, read_text_file
from iterant.tools.text_edit import edit_source, read_source

TEXT = "name: café – “crème”\nsize: 3\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252".split(),  # noqa: SIM905
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    path = tmp_path / "file"
    path.write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text_file(path, limit=1000) == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x" * 101, "limit of 100 bytes"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", "save it as UTF-8"),
        (b"\xff\xfea\0b", "save it as UTF-8"),
    ],
)
def test_unreadable_content_is_refused(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_text_file(tmp_path / "file", limit=100)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"no file .*absent"):
        read_text_file(tmp_path / "absent", limit=100)
    with pytest.raises(UsageError, match="is a folder"):
        read_text_file(tmp_path, limit=100)


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("café\r\n".encode("utf-32"), "café\n"),
        ("café\r\n".encode("utf-16-le"), "café\n"),
        ("café\r\n".encode("utf-16-be"), "café\n"),
        ("日本語".encode("utf-16"), "日本語"),
        (codecs.BOM_UTF16_BE + "日本語".encode("utf-16-be"), "日本語"),
        ("café".encode() + b"\xff", "café\ufffd"),
        (codecs.BOM_UTF8 + b"a\xff\xff", "a\ufffd\ufffd"),
        ("# coding: latin2\nŁódź".encode("latin2"), "# coding: latin2\nŁódź"),
        ("# coding: latin2\nŁódź".encode(), "# coding: latin2\nŁódź"),
        ("£5 …".encode("cp1252"), "£5 …"),
        (b"caf\xe9\x81", "café\x81"),
        (b"", ""),
    ],
)
def test_every_reader_sees_the_same_text(tmp_path, raw, text):
    (tmp_path / "file").write_bytes(raw)
    assert as_text(raw) == decode_text(raw, name="file") == read_source(tmp_path / "file") == text


@pytest.mark.parametrize(
    "raw", [b"\0", b"\0\1\2\3", b"a.txt\0b.txt\0", b"\x7fELF\2\1\1\0", bytes(range(256))]
)
def test_binary_is_not_text(raw):
    assert as_text(raw) is None


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_an_edit_changes_no_other_byte(tmp_path, encoding):
    rng, path = random.Random(encoding), tmp_path / "file"
    pieces = [piece.encode(encoding) for piece in ("word ", "é", "€", "\n", "\r\n", "\r", "\f")]
    pieces += [b"\xff", b"\x81"] if encoding in ("utf-8", "cp1252") else []
    for _ in range(100):
        bom = rng.choice([b"", "\ufeff".encode(encoding, "ignore")])
        head, tail = (b"".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(2))
        path.write_bytes(bom + head + "OLD".encode(encoding) + tail)
        edit_source(path, "OLD", "NEW")
        assert path.read_bytes() == bom + head + "NEW".encode(encoding) + tail


def test_what_is_added_to_ascii_follows_its_declaration(tmp_path):
    (tmp_path / "file").write_bytes(b"# coding: latin2\nOLD")
    edit_source(tmp_path / "file", "OLD", "Łódź")
    assert (tmp_path / "file").read_bytes() == "# coding: latin2\nŁódź".encode("latin2")


def test_a_file_that_would_not_encode_back_is_left_alone(tmp_path):
    raw = b"# coding: cp932\nOLD \xfa\x40"  # a numeral that has two codes
    (tmp_path / "file").write_bytes(raw)
    with pytest.raises(UsageError, match="other bytes"):
        edit_source(tmp_path / "file", "OLD", "NEW")
    assert (tmp_path / "file").read_bytes() == raw
