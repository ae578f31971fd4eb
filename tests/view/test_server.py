"""Who may reach the page."""

import re
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import hsitools
from hsitools.testing import synthetic_scene

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": "13",
}
ROUTES = {"": 200, "metadata": 200, "static/js/bokeh.min.js": 200, "ws": 101}


@pytest.fixture
def viewer():
    with hsitools.view(synthetic_scene().write("scene.tif"), browser=False) as viewer:
        yield viewer


def get(viewer, path, **headers):
    connection = HTTPConnection(urlsplit(viewer.url).netloc, timeout=120)
    connection.request("GET", path, headers=headers)
    reply = connection.getresponse()
    reply.text = "" if reply.status == 101 else reply.read().decode()
    connection.close()
    return reply


def test_every_route_needs_the_token_and_its_own_host_and_origin(viewer):
    address = urlsplit(viewer.url)
    session = re.search(r'"token":"([^"]+)"', get(viewer, address.path).text)[1]
    for route, status in ROUTES.items():
        base = UPGRADE | {"Sec-WebSocket-Protocol": f"bokeh, {session}"} if route == "ws" else {}
        assert get(viewer, address.path + route, **base, Origin=f"http://{address.netloc}").status == status
        for start in ("/", address.path[:-2] + "/", "/" + "0" * 48 + "/"):
            assert get(viewer, start + route, **base).status == 403
        for origin in ("http://example.invalid", "null", f"http://127.0.0.1:{address.port + 1}"):
            assert get(viewer, address.path + route, **base, Origin=origin).status == 403
        for host in (f"example.invalid:{address.port}", f"127.0.0.1.example.invalid:{address.port}"):
            assert get(viewer, address.path + route, **base, Host=host).status == 403
    assert get(viewer, "/favicon.ico").status == 403


def test_it_listens_on_loopback_alone_until_it_is_closed(viewer):
    def listening():
        """A server on all addresses would answer on the second too."""
        found = []
        for address in ("127.0.0.1", "127.0.0.2"):
            with suppress(OSError), socket.create_connection((address, urlsplit(viewer.url).port), 1):
                found.append(address)
        return found

    assert listening() == ["127.0.0.1"] and f'src="{viewer.url}"' in viewer._repr_html_()
    viewer.close()
    assert not listening()


def test_the_page_loads_nothing_from_elsewhere_whatever_bokeh_s_settings(viewer, monkeypatch):
    monkeypatch.setenv("BOKEH_RESOURCES", "cdn")
    path = urlsplit(viewer.url).path
    reply = get(viewer, path)
    sources = re.findall(r'<script[^>]* src="([^"]+)"', reply.text)
    assert sources == [f"{path}static/js/{name}.min.js" for name in ("bokeh", "bokeh-widgets")]
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert reply.headers["Referrer-Policy"] == "no-referrer" and "Set-Cookie" not in reply.headers


def test_bad_input_is_refused_before_anything_listens(cli):
    synthetic_scene().write("scene.tif")
    assert "does not exist" in cli("view scene.tif --map no.tif --no-browser", 1).stderr
    assert "--port is 70000" in cli("view scene.tif --port 70000 --no-browser", 2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "another --port" in cli(f"view scene.tif --port {taken.getsockname()[1]} --no-browser", 1).stderr
        )


def test_looking_needs_no_torch_and_the_extra_is_named():
    scene = synthetic_scene()
    hsitools.spectra(scene.write("scene.tif"), by=scene.write_truth("map.tif"), output="library.csv")
    script = """if True:
        import sys, urllib.request
        import hsitools.view.session
        sys.modules["bokeh"] = None
        try:
            hsitools.view("scene.tif")
        except hsitools.HsiError as error:
            print(error)
        del sys.modules["bokeh"]
        with hsitools.view("scene.tif", "map.tif", "library.csv", browser=False) as viewer:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer.url).read()
            session = viewer._session
            session.show_index("NDVI")
            session.probe(1, 1)
            session.spectra.of_classes(session.classes, session.tiles)
            session._place_library()
        print("torch" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert printed == ["The viewer needs Bokeh: pip install 'bokeh>=3.9'", "False"]
