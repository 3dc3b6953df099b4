import pytest

from tests.browser import App, Server, chromium


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def app(browser, tmp_path):
    """A tab on a fresh server. Whatever the test does, no request may leave the machine."""
    with Server(tmp_path) as server:
        tab = App(browser, server)
        yield tab
        tab.page.screenshot(path=tmp_path / "last.png")
        tab.context.close()
    assert tab.outside_requests() == []
    assert "Traceback" not in (tmp_path / "server.log").read_text()
