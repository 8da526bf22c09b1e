"""Secrets stay out of what limen writes, and a user's text does not become markup."""

import subprocess
import sys
import traceback
from pathlib import Path

import openpyxl
import pytest
from job_inputs import run_limen, scene_values, write_labels, write_scene, write_table
from scene_files import write_raster

import limen
from limen.errors import quoted, redacted

pytestmark = pytest.mark.usefixtures("scratch")

SERVER = """
import http.server, io, pathlib, re
class Ranges(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        path = pathlib.Path(self.translate_path(self.path))
        if not path.is_file() or ("?" in self.path and not self.path.endswith("HUSH")):
            return self.send_error(404)
        data, wanted = path.read_bytes(), re.findall(r"\\d+", self.headers.get("Range", ""))
        part = data[int(wanted[0]) : int(wanted[1]) + 1] if wanted else data
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {wanted[0]}-{int(wanted[0]) + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return io.BytesIO(part)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def host(scratch, monkeypatch):
    """Serves the test's folder from another process, since GDAL may hold the interpreter while it waits."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"
        server.terminate()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://h/a.tif?sv=1&sig=x/y%3D: not found", "https://h/a.tif?***: not found"),
        ("'/vsicurl/https://me:p@ss@h:80/a.tif?token'", "'/vsicurl/https://***@h:80/a.tif?***'"),
        ("https:/me:x/y@h/a.tif", "https:/***@h/a.tif"),
        ("/vsicurl?cookie=x&url=https%3A%2F%2Fh%2Fa.tif%3Fsig%3Dx&retry=2", "/vsicurl/https://h/a.tif?***"),
        ("zip+https://h/a.zip?sig=x!B3.tif", "zip+https://h/a.zip?***!B3.tif"),
        ("/vsizip/{/vsicurl/https://h/a.zip?sig=x}/B3.tif", "/vsizip/{/vsicurl/https://h/a.zip?***}/B3.tif"),
        ('NETCDF:"https://h/a.nc?sig=x":red', 'NETCDF:"https://h/a.nc?***":red'),
        ("PG:host=h password='x y' table=t", "PG:host=h password=*** table=t"),
        ("georaster:me/x@db,t", "georaster:***@db,t"),
        ("at me:x@h:8786; give", "at ***@h:8786; give"),
        ("a.tif?sig=x, band 1: failed", "a.tif?***, band 1: failed"),
    ],
)
def test_an_address_loses_only_its_secret(text, shown):
    assert redacted(text) == redacted(shown) == str(limen.InputError(text)) == shown


def test_ordinary_names_stay_whole_and_a_shortened_address_holds_no_secret():
    for text in ("C:/me@work/a.tif", "Paid? is 'no?'", "http://h:80/a@2x.png", "me@h.org", r"\\?\C:\a.tif"):
        assert redacted(text) == text
    assert "xxx" not in quoted(f"https://me:{'x' * 80}@h/a.tif")


@pytest.mark.parametrize(
    "form",
    ["http://{}/{}?sig=a/HUSH", "/vsicurl/http://me:HUSH@{}/{}", "/vsicurl?url=http%3A%2F%2F{}%2F{}%3Fsig%3DHUSH"],
)
def test_no_output_holds_the_secret_of_an_address(host, form):
    scene, labels = (form.format(host, path.name) for path in (write_scene(), write_labels()))
    results = [
        limen.find(scene, "map.tif", examples=labels, class_=7, model="m.json", report="find.html"),
        limen.apply("m.json", [scene], "again.tif"),
        limen.sample(form.format(host, "map.tif"), "points.gpkg", size=20),
        limen.check(form.format(host, "map.tif"), labels, report="check.html"),
    ]
    assert Path("map.tif").read_bytes() == Path("again.tif").read_bytes()
    assert "scene.tif" in results[0]["data"]
    assert "HUSH" not in str([(result.text, result.summary, result.arguments) for result in results])
    assert [path.name for path in Path().iterdir() if b"HUSH" in path.read_bytes()] == []


@pytest.mark.parametrize("name", ["absent.tif", "cut.tif", "text.tif", "absent.csv"])
def test_no_error_holds_the_secret_of_an_address(host, name):
    Path("cut.tif").write_bytes(write_scene().read_bytes()[:20_000])
    Path("text.tif").write_text("no raster")
    address, labels = f"http://me:HUSH@{host}/{name}?sig=HUSH/HUSH", write_labels()
    with pytest.raises(limen.InputError, match=name) as caught:
        limen.find(address, "map.tif", examples=labels, class_=7)
    assert "HUSH" not in "".join(traceback.format_exception(caught.value))


def test_bands_are_named_after_their_files_and_not_their_signatures(host):
    files = [write_raster(Path(f"B{number}.tif"), band) for number, band in enumerate(scene_values(), 1)]
    addresses = [f"http://{host}/{file}?sig={file.stem}.a/{file.stem}HUSH" for file in files]
    assert limen.find(addresses, "map.tif", examples=write_labels(), class_=7)["features"] == ["B1", "B2", "B3"]


def test_a_usage_error_holds_no_secret():
    run = run_limen("export", "m.json", "https://h/a.tif?sig=HUSH", "--to", "sql")
    assert "a.tif?***" in run.stderr
    assert "HUSH" not in run.stderr


def test_markup_in_a_cell_stays_text_in_a_workbook():
    notes = ["<r><t>x</t></r>", "<r>&</r>"] * 30
    write_table(columns={"note": notes, "kind": ["a", "b"] * 30})
    limen.fit("loans.csv", "out.xlsx", label="kind", basis="linear")
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["A"]] == ["note", *notes]
