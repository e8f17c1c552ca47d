"""A loopback HTTP server that mocks the Ultralytics release host and the Hugging Face Hub."""

import http.server
import json
import threading
from contextlib import contextmanager

from ctx_perception.common import defaults
from ctx_perception.inference import model_cache

FILE_CONTENT = "published"
MISSING_FILENAME, TRUNCATED_FILENAME = "absent.pt", "truncated.pt"
COMMIT_HASH, FILE_HASH = "a" * 40, "b" * 40


class ModelRequestHandler(http.server.BaseHTTPRequestHandler):
    """Serves FILE_CONTENT at any file path, except that MISSING_FILENAME and TRUNCATED_FILENAME fail."""

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILE_CONTENT)))
        self.send_header("ETag", FILE_HASH)
        self.send_header("X-Repo-Commit", COMMIT_HASH)
        self.end_headers()

    def do_GET(self):
        if self.path.startswith("/api/models/"):
            self.send_response(200)
            self.end_headers()
            file_tree = [{"type": "file", "path": "config.json", "size": len(FILE_CONTENT), "oid": FILE_HASH}]
            model_info = {"id": "owner/model", "sha": COMMIT_HASH, "siblings": [{"rfilename": "config.json"}]}
            self.wfile.write(json.dumps(file_tree if "/tree/" in self.path else model_info).encode())
            return
        if self.path == f"/{MISSING_FILENAME}":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", "999" if self.path == f"/{TRUNCATED_FILENAME}" else str(len(FILE_CONTENT)))
        self.end_headers()
        self.wfile.write(FILE_CONTENT.encode())


@contextmanager
def serve_models(monkeypatch, model_directory):
    """Redirect YOLO downloads to a mock server, put the cache under `model_directory`, and yield the server's URL."""
    server = http.server.HTTPServer(("127.0.0.1", 0), ModelRequestHandler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(model_cache, "ULTRALYTICS_RELEASE_URL", url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(model_directory / "cache"))
    monkeypatch.setenv(defaults.MODEL_DIRECTORY_ENV_VAR, str(model_directory))
    try:
        yield url
    finally:
        server.shutdown()
        server.server_close()
