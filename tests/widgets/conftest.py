import ipywidgets as widgets
import pytest


@pytest.fixture(autouse=True)
def close_widgets():
    yield
    widgets.Widget.close_all()
