"""A stand-in for the Hugging Face Hub on loopback: enough of its protocol to upload and fetch."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN, COMMIT = "hf_notARealToken", "a" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.blobs = {}, {}, {}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content, headers = self.answer(self.server, self.path.split("?")[0])
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_HEAD = do_POST = do_PUT = do_GET

    def answer(self, hub, path):
        if path.startswith("/blobs/"):
            if self.command == "PUT":
                hub.blobs[path[7:]] = self.body
            return 200, hub.blobs[path[7:]], {}
        if (given := self.headers.get("Authorization")) != f"Bearer {TOKEN}":
            return 401, {"error": f"Invalid credentials: {given}"}, {}
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if path == "/api/repos/create":
            asked = json.loads(self.body)
            name = f"{asked['organization']}/{asked['name']}"
            status = 409 if name in hub.private else 200
            hub.private.setdefault(
                name, asked.get("private") or asked.get("visibility") == "private"
            )
            return status, {"url": f"{hub.url}/{name}"}, {}
        name, action = re.fullmatch(r"(?:/api/models)?/(\w+/\w+)(.*)", path).groups()
        if name not in hub.private:
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        return self.in_repository(hub, name, action, hub.files.setdefault(name, {}))

    def in_repository(self, hub, name, action, files):
        if action.startswith("/preupload"):
            asked = [each["path"] for each in json.loads(self.body)["files"]]
            modes = {path: "lfs" if path.endswith(".pth") else "regular" for path in asked}
            return (
                200,
                {
                    "files": [
                        {"path": n, "uploadMode": m, "shouldIgnore": False}
                        for n, m in modes.items()
                    ]
                },
                {},
            )
        if action.endswith("/objects/batch"):
            objects = json.loads(self.body)["objects"]
            for each in objects:
                each["actions"] = {"upload": {"href": f"{hub.url}/blobs/{each['oid']}"}}
            return 200, {"objects": objects}, {}
        if action.startswith("/commit"):
            for line in map(json.loads, self.body.splitlines()):
                if "path" in (file := line["value"]):
                    files[file["path"]] = hub.blobs.get(file.get("oid")) or base64.b64decode(
                        file["content"]
                    )
            return 200, {"commitUrl": f"{hub.url}/{name}/commit/{COMMIT}", "commitOid": COMMIT}, {}
        digests = {path: hashlib.sha1(content).hexdigest() for path, content in files.items()}
        if action.startswith("/resolve"):
            path = action.split("/")[-1]
            return 200, files[path], {"ETag": digests[path], "X-Repo-Commit": COMMIT}
        if action.startswith("/tree"):
            return (
                200,
                [
                    {"type": "file", "path": n, "size": len(files[n]), "oid": digests[n]}
                    for n in files
                ],
                {},
            )
        siblings = [{"rfilename": path} for path in files]
        return (
            200,
            {"id": name, "private": hub.private[name], "sha": COMMIT, "siblings": siblings},
            {},
        )
