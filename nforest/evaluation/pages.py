"""What every HTML page is made with. A page is one file, runs no script and fetches nothing."""

import base64
import functools
import io
from typing import Any

from PIL import Image

from ..data.file_names import printable
from ..runtime.records import Array


def render(template: str, **values: Any) -> str:
    """Every value is written as text, unless it is `Markup`."""
    return _templates().get_template(template).render(values)


@functools.cache
def _templates() -> Any:
    import jinja2  # slow to import, and tracking to a terminal writes no page

    return jinja2.Environment(
        loader=jinja2.PackageLoader("nforest", "evaluation"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


def picture_uri(pixels: Array | Image.Image, kind: str = "jpeg") -> str:
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    picture.save(buffer := io.BytesIO(), kind, quality=80)
    return data_uri(kind, buffer.getvalue())


def data_uri(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
