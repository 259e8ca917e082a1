"""A scripted OpenAI-compatible server on loopback, and well-formed replies to put in its script."""

import json
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIECE = 40


@dataclass
class Reply:
    """`ending` is stop, length, stall (say no more), cut (end without a finish) or drop (hang up).

    Any other is sent as the reason. `calls` has names and arguments, and `deltas` go before the text.
    """

    text: str = ""
    status: int = 200
    ending: str = "stop"
    headers: dict = field(default_factory=dict)
    usage: tuple | None = None
    calls: tuple = ()
    deltas: tuple = ()
    silence: float = 0.0
    events: tuple = ()  # of Anthropic's protocol, in the place of all else


def calling(*calls, text=""):
    """Each call is a tool's name, or that and its arguments."""
    return Reply(
        text, ending="tool_calls", calls=[(each, {}) if isinstance(each, str) else each for each in calls]
    )


def file_reply(rust, prose="Here is the file."):
    return f"{prose}\n\n```rust\n{rust.rstrip()}\n```\n"


def edit_reply(old, new, prose="Here is the change."):
    return f"{prose}\n\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def plan_reply(plan, prose="Here is the plan."):
    return f"{prose}\n\n```toml\n{plan.rstrip()}\n```\n"


class ModelServer:
    """Answers each request with the next item of the script: a text or a Reply."""

    model = "openai/scripted"

    def __init__(self, script=()):
        self.script = list(script)
        self.requests = []
        self.keys = []
        self.heads = []
        self.hung_up = threading.Event()
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.api_base = f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def prompts(self):
        return ["\n\n".join(each.get("content") or "" for each in body["messages"]) for body in self.requests]

    @property
    def results(self):
        """Of the tools, as the last request has them."""
        return [each["content"] for each in self.requests[-1]["messages"] if each["role"] == "tool"]

    def next_reply(self):
        reply = self.script.pop(0) if self.script else Reply("the script has run out", status=400)
        return Reply(reply) if isinstance(reply, str) else reply

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        owner = self.server.owner
        owner.heads.append(f"{self.path}\n{self.headers}")
        owner.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        owner.keys.append(self.headers.get("Authorization", "").removeprefix("Bearer "))
        reply = owner.next_reply()
        self.send_response(reply.status)
        self.send_header("Connection", "close")
        for name, value in reply.headers.items():
            self.send_header(name, value)
        try:
            if reply.status == 200:
                self._stream(reply, owner)
            else:
                self._refuse(reply)
        except ConnectionError:
            owner.hung_up.set()

    def _refuse(self, reply):
        body = json.dumps({"error": {"message": reply.text or f"status {reply.status}"}}).encode()
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, reply, owner):
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        owner.closing.wait(reply.silence)
        if reply.events:
            for event in reply.events:
                self._chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            self._chunk(b"")
            return
        for delta in reply.deltas:
            self._event([{"index": 0, "delta": delta}])
        for start in range(0, len(reply.text), PIECE):
            self._event([{"index": 0, "delta": {"content": reply.text[start : start + PIECE]}}])
        for index, (name, arguments) in enumerate(reply.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            first = {
                "id": f"call_{index}",
                "type": "function",
                "function": {"name": name, "arguments": text[:9]},
            }
            for part in (first, {"function": {"arguments": text[9:]}}):
                self._event([{"index": 0, "delta": {"tool_calls": [{"index": index, **part}]}}])
        if reply.ending == "drop":
            return
        if reply.ending == "stall":
            while not owner.closing.is_set():
                if select.select([self.connection], [], [], 0.02)[0]:
                    owner.hung_up.set()
                    break
            return
        if reply.ending != "cut":
            self._event([{"index": 0, "delta": {}, "finish_reason": reply.ending}])
            if reply.usage:
                read, written = reply.usage
                usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
                self._event([], usage=usage)
            self._chunk(b"data: [DONE]\n\n")
        self._chunk(b"")

    def _event(self, choices, **extra):
        event = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        self._chunk(f"data: {json.dumps(event | {'choices': choices} | extra)}\n\n".encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
