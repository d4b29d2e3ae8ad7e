"""A stand-in for the Hugging Face Hub on loopback: enough of its protocol to upload and fetch.

Weights arrive by LFS or by Xet (https://huggingface.co/docs/xet/api), and leave by plain HTTP.
"""

import base64
import hashlib
import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow

TOKEN, XET_TOKEN, COMMIT = "hf_notARealToken", "xet_notARealToken", "a" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.blobs = {}, {}, {}
        # The protocol that brought the last weights, and whether the storage turns them away.
        self.protocol, self.refuses_weights, self.xorb = None, False, b""


def unpack_xorb(xorb):
    """Join the chunks of Xet's container. Each has an 8-byte header, and may be compressed."""
    content = b""
    while xorb and not xorb.startswith(b"XETBLOB"):
        stored, size = (int.from_bytes(xorb[at : at + 3], "little") for at in (1, 5))
        scheme, chunk, xorb = xorb[4], xorb[8 : 8 + stored], xorb[8 + stored :]
        if scheme:
            chunk = pyarrow.decompress(chunk, size, "lz4", asbytes=True)
        if scheme == 2:  # every fourth byte was grouped together
            places = np.argsort(np.arange(size) % 4, kind="stable")
            chunk = np.frombuffer(chunk, np.uint8)[places.argsort()].tobytes()
        content += chunk
    return content


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                self.body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        status, content, headers = self.answer(self.server, self.path.split("?")[0])
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_HEAD = do_POST = do_PUT = do_GET

    def answer(self, hub, path):
        if hub.refuses_weights and (self.command == "PUT" or "/xorbs/" in path):
            return 403, {"error": "Storage is full"}, {}
        if path.startswith("/xet/"):
            return self.in_xet_storage(hub, path)
        if path.startswith("/blobs/"):
            if self.command == "PUT":
                hub.blobs[path[7:]], hub.protocol = self.body, "lfs"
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

    def in_xet_storage(self, hub, path):
        """Take one file, as one xorb of chunks and then the shard that registers it."""
        if self.headers.get("Authorization") != f"Bearer {XET_TOKEN}":
            return 401, {}, {}
        if path.startswith("/xet/v1/xorbs/"):
            hub.xorb = unpack_xorb(self.body)
            return 200, {"was_inserted": True}, {}
        if path in ("/xet/shards", "/xet/v1/shards"):
            hub.blobs[hashlib.sha256(hub.xorb).hexdigest()], hub.protocol = hub.xorb, "xet"
            return 200, {"result": 1}, {}
        return 404, {}, {}

    def in_repository(self, hub, name, action, files):
        if action.startswith("/xet-write-token"):
            grant = f"{hub.url}/xet", XET_TOKEN, int(time.time()) + 3600
            fields = "casUrl", "accessToken", "exp"
            headers = "X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration"
            return 200, *(dict(zip(keys, grant, strict=True)) for keys in (fields, headers))
        if action.startswith("/preupload"):
            asked = [file["path"] for file in json.loads(self.body)["files"]]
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
            asked = json.loads(self.body)
            for blob in asked["objects"]:
                href = f"{hub.url}/blobs/{blob['oid']}?signature=secret"
                blob["actions"] = {"upload": {"href": href}}
            transfer = "xet" if "xet" in asked["transfers"] else "basic"
            return 200, {"objects": asked["objects"], "transfer": transfer}, {}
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
