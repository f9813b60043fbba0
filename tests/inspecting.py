"""Reading and working an inspector with no browser."""

from html.parser import HTMLParser

import ipywidgets as widgets


class Page(HTMLParser):
    """The elements of some HTML, as (tag, classes, text)."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.open, self.attributes = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.attributes.append(dict(attrs))
        if tag == "img":
            return
        self.open.append([tag, dict(attrs).get("class", "").split(), ""])
        self.elements.append(self.open[-1])

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        for element in self.open:
            element[2] += data

    def values(self, name):
        return [attributes[name] for attributes in self.attributes if name in attributes]

    def texts(self, name):
        return [text for tag, classes, text in self.elements if name in (tag, *classes)]


def inside(widget, kind):
    found = [widget] if isinstance(widget, kind) else []
    return found + [w for child in getattr(widget, "children", ()) for w in inside(child, kind)]


def shown(inspector):
    """Read the live widgets, leaving out the tabs that are closed."""
    (tabs,) = inside(inspector, widgets.Tab)
    parts = [*inspector.children[1:-2], tabs.children[tabs.selected_index]]
    return Page("".join(html.value for part in parts for html in inside(part, widgets.HTML)))


def control(inspector, name):
    (found,) = [w for w in inside(inspector, widgets.DOMWidget) if name in w._dom_classes]
    return found


def click(inspector, tooltip, number=0):
    [b for b in inside(inspector, widgets.Button) if b.tooltip == tooltip][number].click()


def pick(inspector, name, x=0.5, y=0.5):
    """Send what the browser sends when an element with this ``data-pick`` is clicked."""
    assert name in shown(inspector).values("data-pick")
    control(inspector, "xf-sensor")._handle_custom_msg({"pick": name, "x": x, "y": y}, [])


def slide(slider, text):
    slider.index = slider.options.index(text)


def bars(page):
    """Read each bar's label, value and second value."""
    parts = (page.texts(f"xf-bar-{part}") for part in ("label", "value", "aside"))
    return {label: rest for label, *rest in zip(*parts, strict=True)}


def number(text):
    return float(text.replace(",", "").lstrip("±").rstrip("%"))
