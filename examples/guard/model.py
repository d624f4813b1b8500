"""A small real model behind OpenAI's protocol, so that the guard tutorial needs no API key.

It writes one reply at a time, and does not stream. Do not use it in production.
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def load():
    """Returns a function from a chat's messages to the model's reply."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")

    def write(messages):
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        tokens = model.generate(**prompt, max_new_tokens=80, do_sample=False)[0]
        return tokenizer.decode(tokens[prompt["input_ids"].shape[1] :], skip_special_tokens=True)

    return write


def server(write, port):
    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = {"role": "assistant", "content": write(asked["messages"])}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            reply = {"object": "chat.completion", "model": asked["model"], "choices": [choice]}
            body = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return HTTPServer(("127.0.0.1", port), Chat)


if __name__ == "__main__":
    listening = server(load(), 9000)
    print("Serving at http://127.0.0.1:9000/v1", flush=True)
    listening.serve_forever()
