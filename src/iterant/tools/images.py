"""Image files in a form that every provider takes."""

import base64
import io
from typing import TYPE_CHECKING

from iterant.errors import UsageError
from iterant.models.base import Image
from iterant.tools.base import ToolResult

if TYPE_CHECKING:
    import PIL.Image

LARGEST = 30_000_000  # bytes of a file
MOST_PIXELS = 50_000_000  # a small file can unpack to gigabytes
LONGEST_SIDE = 1568  # providers scale a larger image down, or refuse it
LARGEST_SENT = 750_000  # bytes; it is sent again at every turn
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


def image_result(data: bytes, name: str) -> ToolResult:
    """It is decoded and encoded anew, as one that a provider cannot read would end the run."""
    import PIL.Image
    import PIL.ImageOps

    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise PIL.Image.DecompressionBombError
            picture = _on_white(PIL.ImageOps.exif_transpose(opened))
    except PIL.Image.DecompressionBombError:
        raise UsageError(f"{name} has over {MOST_PIXELS:,} pixels: make a smaller copy.") from None
    except (OSError, ValueError, SyntaxError):
        raise UsageError(f"{name} is damaged, or is not an image ({len(data):,} bytes).") from None
    text = f"{name} is an image of {picture.width} x {picture.height} pixels."
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return ToolResult(text, images=(_encoded(picture),))


def _on_white(picture: "PIL.Image.Image") -> "PIL.Image.Image":
    """Shown on black, a transparent chart would lose its axes and labels."""
    import PIL.Image

    if picture.mode.startswith("I;16"):  # converting would clip it to white
        picture = picture.convert("I").point(lambda value: value / 256)
    layer = picture.convert("RGBA")
    page = PIL.Image.new("RGB", layer.size, "white")
    page.paste(layer, mask=layer)
    return page


def _encoded(picture: "PIL.Image.Image") -> Image:
    """PNG keeps a chart's text sharp. A photograph fits only as JPEG."""
    for kind, quality in (("PNG", 0), ("JPEG", 85), ("JPEG", 30)):
        file = io.BytesIO()
        picture.save(file, kind, quality=quality)
        if file.tell() <= LARGEST_SENT:
            break
    return Image(f"image/{kind.lower()}", base64.b64encode(file.getvalue()).decode())
