"""An HTTP server on loopback that stands in for whoever is told of alerts."""

import json
from http.server import BaseHTTPRequestHandler


class Receiver(BaseHTTPRequestHandler):
    """Once the server is `awake`, answers with its `answers[path]`, or else by its `rule`."""

    def do_POST(self):
        server = self.server
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        as_json = "json" in self.headers.get("Content-Type", "")
        body = json.loads(content) if as_json else content
        answer = server.answers.get(self.path, 200 if server.rule(body) else 400)
        server.requests.append((self.path, answer, body, self.headers))
        server.awake.wait(90)
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(b"ok")

    def do_GET(self):
        self.do_POST()

    def do_PUT(self):
        self.do_POST()

    def log_message(self, *_):
        pass
