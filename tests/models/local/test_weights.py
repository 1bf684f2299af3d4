import asyncio
import importlib.util
import random

import pytest
from support.hub import Heard, checkpoint, save, smollm3_checkpoint

from iterant.errors import UsageError
from iterant.models.base import ModelError
from iterant.models.local import LocalModel, weights
from iterant.models.local.job import Job

BEST, SECOND, THIRD, LAST = weights.DEFAULTS
LARGE = random.Random(0).randbytes(3 << 20)


async def find(source, heard=None):
    return await Job(heard or Heard()).run(
        lambda job: weights.find(weights.parse_source(source), job)
    )


async def test_plain_local_takes_the_best_that_is_served_and_says_which(hub):
    hub.repos = {BEST: {"m-Q8_0.gguf": b"8", "m-Q4_K_M.gguf": b"4"}, LAST: checkpoint()}
    heard = Heard()
    found = await find(None, heard)
    assert (found.name, found.file.read_bytes()) == (f"{BEST}/m-Q4_K_M.gguf", b"4")
    assert found.name in heard.notices[-1]


async def test_plain_local_falls_back_remembers_and_then_needs_no_network(hub):
    hub.repos, hub.statuses = {LAST: checkpoint()}, {BEST: 403, SECOND: 404}
    first = await find(None)
    hub.requests.clear()
    assert first.name == LAST
    assert await find(None) == await find(first.name) == first
    assert hub.requests == []


@pytest.mark.parametrize("status", [429, 500, 503])
async def test_an_outage_is_no_reason_to_download_a_worse_model(hub, status):
    hub.repos, hub.statuses = {BEST: {"m.gguf": b"x"}, LAST: checkpoint()}, {BEST: status}
    with pytest.raises(ModelError, match=str(status)) as raised:
        await find(None)
    assert raised.value.kind == "outage"
    hub.statuses = {}
    assert (await find(None)).name == f"{BEST}/m.gguf"


@pytest.mark.parametrize("status", [503, 403])
async def test_a_model_at_hand_serves_in_an_outage_but_is_not_remembered(hub, status):
    hub.repos = {BEST: {"m.gguf": b"x"}, LAST: checkpoint()}
    await find(LAST)
    hub.statuses = dict.fromkeys(weights.DEFAULTS, status)
    assert (await find(None)).name == LAST
    hub.statuses = {}
    assert (await find(None)).name == f"{BEST}/m.gguf"


async def test_someone_with_an_older_default_hears_of_the_better_one(hub, cache):
    hub.repos, heard = {LAST: checkpoint()}, Heard()
    await find(None)
    await find(None, heard)
    assert THIRD not in " ".join(heard.notices)  # the hub refused it
    hub.repos[THIRD] = smollm3_checkpoint()
    (note := cache / "default-model").write_text(f"{LAST}\n")
    assert (await find(None, heard)).name == LAST
    assert f"{THIRD}: delete {note}" in " ".join(heard.notices)
    note.unlink()
    assert (await find(None)).name == THIRD


@pytest.mark.parametrize(
    ("selector", "files"),
    [
        ("", ["m-Q4_0.gguf"]),
        (":f16", ["m-F16.gguf"]),
        ("/m-BF16.gguf", ["m-BF16.gguf"]),
        (":Q8_0", ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]),
    ],
)
async def test_a_selector_picks_its_files_and_the_name_opens_them_again(hub, selector, files):
    names = ["mmproj-Q4_K_M", "m-Q4_0", "m-BF16", "m-F16"]
    names += [f"big/m-Q8_0-0000{part}-of-00002" for part in (1, 2)]
    hub.repos = {"o/m": {f"{name}.gguf": b"x" for name in names}}
    found = await find(f"o/m{selector}")
    assert found.file.name == files[0]
    assert sorted(file.name for file in found.file.parent.glob("*.gguf")) == files
    hub.repos = {}
    assert await find(found.name) == found


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("o/absent", "check the name"),
        ("o/gguf:Q2_K", "name one of m-Q4_0.gguf"),
        ("o/plain:Q2_K", "choose from Q4_0, Q8_0, F16"),
        ("o/empty", "neither a GGUF file nor safetensors"),
        ("o/mamba", "architecture is mamba"),
    ],
)
async def test_what_cannot_be_used_is_refused_before_its_weights_are_fetched(hub, source, words):
    hub.repos = {"o/gguf": {"m-Q4_0.gguf": b"x"}, "o/empty": {"README.md": b""}}
    hub.repos |= {"o/plain": checkpoint(), "o/mamba": checkpoint(model_type="mamba")}
    with pytest.raises(ModelError, match=words) as raised:
        await find(source)
    assert raised.value.kind == "unknown_model"
    assert hub.downloads(".safetensors") == hub.downloads(".gguf") == []


async def test_a_cancelled_download_goes_on_from_where_it_stopped(hub):
    hub.repos, hub.stall_after = {"o/m": {"m.gguf": LARGE}}, 2 << 20
    heard = Heard()
    task = asyncio.create_task(LocalModel("o/m").prepare(heard))
    while len(heard.steps) < 2:
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    hub.go_on.set()
    assert heard.steps[-1] == ("Downloading o/m/m.gguf", 2 << 20, len(LARGE))
    assert (await find("o/m")).file.read_bytes() == LARGE
    assert hub.downloads("m.gguf") == [None, f"bytes={(2 << 20) - 1}-"]


async def test_a_dropped_connection_is_picked_up(hub):
    hub.repos, hub.stall_after = {"o/m": {"m.gguf": LARGE}}, 5 << 19
    hub.go_on.set()
    assert (await find("o/m")).file.read_bytes() == LARGE
    assert len(hub.downloads("m.gguf")) == 2


async def test_a_damaged_download_is_not_kept(hub):
    hub.repos, hub.damage = {"o/m": {"m.gguf": b"whole"}}, True
    with pytest.raises(ModelError, match="damaged"):
        await find("o/m")
    hub.damage = False
    assert (await find("o/m")).file.read_bytes() == b"whole"


async def test_runs_that_start_together_fetch_and_convert_once(hub, cache):
    hub.repos = {"o/m": checkpoint()}
    listeners = [Heard() for _ in range(3)]
    found = await asyncio.gather(*(find("o/m", heard) for heard in listeners))
    assert len(set(found)) == len(hub.downloads(".safetensors")) == 1
    [steps] = [heard.steps for heard in listeners if heard.steps]
    assert steps[-1][0] == "Converting o/m"
    assert steps[-1][1] == steps[-1][2]
    assert not [*cache.rglob("*.safetensors"), *cache.rglob("*.part")]


async def test_the_hub_learns_nothing_of_the_machine(hub):
    hub.repos = {"o/m": {"m.gguf": b"x"}}
    await find("o/m")
    assert [headers["User-Agent"] for _, headers in hub.requests] == ["iterant"] * 2
    assert hub.requests[0][1]["Authorization"] == "Bearer a-test-token"


async def test_a_folder_is_converted_again_only_when_it_changes(cache, tmp_path):
    folder = str(save(checkpoint(), tmp_path / "mine"))
    first, heard = await find(folder), Heard()
    assert (await find(folder, heard), first.name, heard.steps) == (first, folder, [])
    save(checkpoint(rms_norm_eps=1e-6), tmp_path / "mine")
    second = await find(folder)
    assert list(cache.rglob("*.gguf")) == [second.file] != [first.file]


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "tokenizer.json"])
async def test_a_truncated_checkpoint_is_refused_and_leaves_no_model(cache, tmp_path, file):
    files = checkpoint()
    files[file] = files[file][:-100]
    with pytest.raises(ModelError, match="Cannot convert mine"):
        await find(str(save(files, tmp_path / "mine")))
    assert not [*cache.rglob("*.gguf"), *cache.rglob("*.part")]


async def test_a_cache_that_cannot_be_written_names_the_variable(hub, cache):
    hub.repos = {"o/m": {"m.gguf": b"x"}}
    cache.write_text("a file is in the way")
    with pytest.raises(ModelError, match="ITERANT_CACHE"):
        await find("o/m")


@pytest.mark.parametrize("source", ["m.gguf", "models/m.gguf", "./a/b", "/no/such", "~/no", "qwen"])
def test_a_path_that_does_not_exist_is_a_usage_error(source):
    with pytest.raises(UsageError, match="There is no model at"):
        LocalModel(source)


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"needs the local extra. Install it with: .+ install "):
        LocalModel(None)


@pytest.mark.parametrize("value", ["8k", "0", "-1"])
def test_an_unreadable_context_is_a_usage_error(monkeypatch, value):
    monkeypatch.setenv("ITERANT_LOCAL_CONTEXT", value)
    with pytest.raises(UsageError, match="ITERANT_LOCAL_CONTEXT"):
        LocalModel(None)
