"""Record and replay a chat verifier: replay.py FOLDER COMMAND...

Runs the command with a loopback server as $DEMUR_BASE_URL. A prompt whose reply is in
FOLDER/replies/HASH.txt gets that. Any other is written to FOLDER/prompts/HASH.txt, and ends as
unparseable. Have a model that has not seen the labels answer those, and run the command again.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REMINDER = "\nYour reply will be read by a program"
folder = Path(sys.argv[1])


def file_name(prompt):
    return hashlib.sha256(prompt.encode()).hexdigest()[:16] + ".txt"


class Replaying(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][-1]["content"]
        name = file_name(prompt)
        reply = folder / "replies" / name
        # A second try is recorded only once the first has a reply.
        first = prompt.partition(REMINDER)[0]
        if first == prompt or (folder / "replies" / file_name(first)).exists():
            (folder / "prompts" / name).write_text(prompt, encoding="utf-8")
        text = reply.read_text(encoding="utf-8") if reply.exists() else "Not recorded."
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        content = json.dumps({"model": "replayed", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


for name in ("prompts", "replies"):
    (folder / name).mkdir(parents=True, exist_ok=True)
with ThreadingHTTPServer(("127.0.0.1", 0), Replaying) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = {"DEMUR_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
    sys.exit(subprocess.run(sys.argv[2:], env=os.environ | address).returncode)
