"""A search engine for --retriever. Put your own in place of `search`.

python examples/retriever.py &
demur ask "How long do refunds take?" --retriever http://127.0.0.1:9000/search
"""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSAGES = [
    {"text": "Refunds take five days. Postage is not refunded.", "source": "terms.pdf", "page": 3},
    {"text": "Orders ship from Leeds within one working day.", "source": "shipping.md"},
]


def search(question, limit):
    def shared(passage):
        asked = set(re.findall(r"\w{4,}", question.lower()))
        return len(asked.intersection(re.findall(r"\w+", passage["text"].lower())))

    return sorted(filter(shared, PASSAGES), key=shared, reverse=True)[:limit]


class Search(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"passages": search(asked["question"], asked["limit"])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 9000), Search).serve_forever()
