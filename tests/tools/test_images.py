"""A model looks at an image with read_file."""

import base64
import io
import json
import random

import PIL.Image
import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Failure, Turn, call
from support.ollama_server import OllamaServer
from support.responses_server import ResponsesServer
from support.talk import HELLO, READ, talking
from support.toolchains import need

import iterant
from iterant.models.base import Image, Message, ModelError, Traits
from iterant.testing import ScriptedModel, tool_call

LOOK = tool_call("read_file", path="chart.png")
PICTURE = Image("image/png", "aW1hZ2U=")


class Seeing(ScriptedModel):
    def __init__(self, replies, *, images=True):
        super().__init__(replies)
        self.traits, self.requests = Traits(images=images), []

    async def complete(self, request, listener):
        self.requests.append(request.messages)
        return await super().complete(request, listener)

    def images(self, request=-1):
        return [image for message in self.requests[request] for image in message.images]


def opened(image):
    picture = PIL.Image.open(io.BytesIO(base64.b64decode(image.base64)))
    assert image.media_type == PIL.Image.MIME[picture.format]
    return picture


def look(folder, *replies, **options):
    model = Seeing([*replies, "Seen."], **options)
    assert iterant.ask("What does it show?", dir=folder, model=model).status == "done"
    return model


def test_a_model_sees_the_chart_that_it_has_just_made(tmp_path):
    PIL.Image.new("RGB", (40, 30), "red").save(tmp_path / "made.jpg")
    model = look(tmp_path, [tool_call("shell", command="cp made.jpg chart.png"), LOOK])
    (image,) = model.images()
    assert opened(image).size == (40, 30) and opened(image).getpixel((0, 0))[0] > 250
    assert "chart.png is an image of 40 x 30 pixels." in model.prompts[-1]


def test_a_model_sees_an_svg_chart_as_a_browser_draws_it(tmp_path):
    need("chromium")
    bar = '<rect width="50" height="50" fill="blue"/>'
    (tmp_path / "a b.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg">{bar}</svg>')
    view, missing = (tool_call("view_page", path=path) for path in ("a b.svg", "none.html"))
    model = look(tmp_path, [view, missing])
    assert opened(*model.images()).getpixel((9, 9)) == (0, 0, 255)
    assert "There is no HTML or SVG file none.html." in model.prompts[-1]
    assert "There is no tool 'view_page'" in look(tmp_path, view, images=False).prompts[-1]


@pytest.mark.parametrize(
    ("mode", "fill", "seen"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 0x8000, 128), ("1", 0, 0)]
)
def test_an_image_looks_as_it_would_on_a_page(tmp_path, mode, fill, seen):
    PIL.Image.new(mode, (4, 4), fill).save(tmp_path / "chart.png")
    assert opened(*look(tmp_path, LOOK).images()).getpixel((0, 0)) == (seen, seen, seen)


def test_a_large_image_is_scaled_to_what_providers_take(tmp_path):
    noise = random.Random(1).randbytes(2000 * 400 * 3)
    PIL.Image.frombytes("RGB", (2000, 400), noise).save(tmp_path / "chart.png", compress_level=0)
    (image,) = look(tmp_path, LOOK).images()
    assert opened(image).size == (1568, 314) and len(image.base64) <= 1_000_000


@pytest.mark.parametrize(("side", "kept", "said"), [(50, 50, "damaged"), (7500, None, "pixels:")])
def test_an_image_that_a_provider_would_refuse_is_not_sent(tmp_path, side, kept, said):
    PIL.Image.new("1", (side, side)).save(path := tmp_path / "chart.png")
    path.write_bytes(path.read_bytes()[:kept])
    model = look(tmp_path, LOOK)
    assert said in model.prompts[-1] and not model.images()


def test_a_model_without_vision_is_told_so(tmp_path):
    PIL.Image.new("RGB", (40, 30)).save(tmp_path / "chart.png")
    model = look(tmp_path, LOOK, images=False)
    assert "40 x 30 pixels.\n[You cannot be shown images" in model.prompts[-1]
    assert not model.images()


def test_only_the_latest_images_stay_in_the_prompt(tmp_path):
    for number in range(11):
        PIL.Image.new("RGB", (number + 1, 1)).save(tmp_path / f"{number}.png")
    looks = [tool_call("read_file", path=f"{number}.png") for number in range(11)]
    model = look(tmp_path, *looks, looks)
    assert [len(model.images(at)) for at in range(13)] == [*range(9), 4, 5, 6, 8]
    assert [opened(image).width for image in model.images(11)] == [6, 7, 8, 9, 10, 11]
    assert model.prompts[11].count("no longer shown") == 5


@pytest.mark.parametrize("images", [True, False])
def test_a_resumed_run_has_the_image_as_it_was_seen(tmp_path, images):
    PIL.Image.new("RGB", (40, 30), "red").save(tmp_path / "chart.png")
    first = Seeing([LOOK, tool_call("shell", command="rm chart.png")])
    stopped = iterant.ask("What does it show?", dir=tmp_path, model=first, max_iterations=2)
    second = Seeing(["Red."], images=images)
    assert iterant.resume(stopped.run, model=second, max_iterations=3).result == "Red."
    assert len(first.images()) == 1 and second.images() == first.images() * images
    assert ("cannot be shown images" in second.prompts[0]) != images


def looked(reply):
    one, other = reply.message.tool_calls
    seen = Message("tool", "a is an image.", (PICTURE,), call_id=one.id)
    return HELLO, reply.message, seen, Message("tool", "text", call_id=other.id)


BOTH = Turn("", [call("read", path="a"), call("read", path="b")])


@pytest.mark.parametrize(
    ("provider", "server", "carrier"),
    [
        ("anthropic", AnthropicServer, lambda sent: sent["messages"][-1]["content"][0]["content"]),
        ("openai-responses", ResponsesServer, lambda sent: sent["input"][-2]["output"]),
        ("openai", ChatServer, lambda sent: [m for m in sent["messages"] if m["role"] == "user"]),
        ("ollama", OllamaServer, lambda sent: sent["messages"][-1]["images"]),
    ],
)
async def test_each_format_carries_a_results_image(provider, server, carrier):
    async with talking(server([BOTH, "Red."]), f"{provider}:test") as talk:
        await talk.ask(*looked(await talk.ask(tools=[READ])), tools=[READ])
    assert PICTURE.base64 in json.dumps(carrier(talk.sent))
    assert json.dumps(talk.sent).count(PICTURE.base64) == 1 and not talk.server.refusals


@pytest.mark.parametrize(
    "refusal",
    [
        Failure(404, "No endpoints found that support image input"),
        Failure(500, "image input is not supported"),
        Failure(400, "Invalid content type."),
    ],
)
async def test_work_goes_on_where_a_server_refuses_images_but_a_judges_call_fails(refusal):
    async with talking(ChatServer([BOTH, refusal, "Blind.", refusal]), "openai:test") as talk:
        reply = await talk.ask(*looked(await talk.ask(tools=[READ])), tools=[READ])
        assert reply.message.text == "Blind." and "cannot be shown" in json.dumps(talk.sent)
        assert PICTURE.base64 not in json.dumps(talk.sent) and "images" in talk.notices[-1]
        with pytest.raises(ModelError):
            await talk.ask(Message("user", "Is it red?", (PICTURE,)))
