import pytest

from iterant.errors import UsageError
from iterant.text_files import read_text_file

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
