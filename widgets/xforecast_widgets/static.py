"""The inspector's look, and the forms of it that need no kernel."""

from __future__ import annotations

import zlib
from importlib.resources import files

from xforecast_widgets.markup import Markup, joined, tag

STYLE = tag("style", Markup(files(__package__).joinpath("style.css").read_text("utf-8")))
CLASSES = ("xf-inspector", "mathjax_ignore", "tex2jax_ignore")


def static_html(*parts: Markup) -> Markup:
    """Put parts of the inspector in its frame."""
    return tag("div", STYLE, *parts, cls=" ".join([*CLASSES, "xf-static"]))


def saved_copy(name: str, *parts: Markup) -> tuple[Markup, Markup]:
    """Return a copy for the notebook's file, and a style with which the live widget hides it.

    An untrusted notebook drops styles and pictures. So it is the style sheet that shows the copy,
    and that hides the one line which is otherwise left.
    """
    line = tag("p", f"Run this cell to open the inspector of {name}.", cls="xf-unstyled")
    copy = tag("div", static_html(*parts), cls="xf-styled", hidden="hidden")
    own = f"xf-copy-{zlib.crc32(copy.encode()):x}"
    hiding = tag(
        "style", f".{own}, .jp-OutputArea-child:has(.{own}) {{ display: none !important }}"
    )
    return tag("div", joined([line, copy]), cls=f"xf-copy {own}"), hiding
