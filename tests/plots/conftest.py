import pytest


@pytest.fixture(autouse=True)
def off_screen(monkeypatch):
    """Draw without a window, fail if anything is shown or a global setting changes, and close the figures."""
    import matplotlib
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda *_, **__: pytest.fail("show was called"))
    before = dict(matplotlib.rcParams)
    yield
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == before


@pytest.fixture
def drawn():
    """The artists of one role in a panel, in the order in which they were added."""
    return lambda ax, role: [artist for artist in ax.get_children() if artist.get_gid() == role]
