"""One tiny package, `greeting`, for each package manager, from a server on loopback."""

import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

WHEEL = "greeting-1.0-py3-none-any.whl"
TARBALL = "greeting.tgz"
GO_MODULE = "example.test/greeting"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@contextmanager
def serving(folder):
    """Yields the server's address. Once it has stopped, only the tools' caches hold a package."""
    _write_packages(folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _write_packages(folder):
    info = "greeting-1.0.dist-info"
    wheel = {
        "greeting.py": "print('hello')",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "".join(f"{name},,\n" for name in (*wheel, f"{info}/RECORD"))
    _zip(folder / WHEEL, wheel | {f"{info}/RECORD": record})

    manifest = json.dumps({"name": "greeting", "version": "1.0.0"})
    with tarfile.open(folder / TARBALL, "w:gz") as archive:
        for name, text in {"package.json": manifest, "index.js": "console.log('hello')"}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))

    versions, go_mod = folder / GO_MODULE / "@v", f"module {GO_MODULE}\n"
    write(versions, {"v1.0.0.mod": go_mod, "v1.0.0.info": '{"Version": "v1.0.0"}'})
    sources = {"go.mod": go_mod, "greeting.go": 'package greeting\nconst Word = "hello"\n'}
    _zip(versions / "v1.0.0.zip", {f"{GO_MODULE}@v1.0.0/{n}": text for n, text in sources.items()})


def _zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass
