"""A corpus's mirror on loopback."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import patch


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        if (content := site.files.get(self.path[1:])) is None:
            return self.send_error(404)
        site.asked.append((self.path[1:], wanted := self.headers["Range"]))
        first, last = wanted[6:].split("-") if (partial := wanted and site.resumes) else (0, "")
        start, end = int(first), int(last) + 1 if last else len(content)
        if start >= len(content):
            return self.send_error(416)
        self.send_response(206 if partial else 200)
        if partial:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(content)}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        site.sent += len(body := content[start:end][: site.limit])
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(corpus, files):
    """Serve `files`. The server hangs up after `limit` bytes, and logs each range in `asked`."""
    with (
        patch.dict(os.environ, no_proxy="127.0.0.1"),
        HTTPServer(("127.0.0.1", 0), _Handler) as site,
    ):
        site.files, site.asked, site.sent, site.limit, site.resumes = files, [], 0, None, True
        site.url = f"http://127.0.0.1:{site.server_port}"
        site.options = "--corpus", corpus, "--url", site.url
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
