"""A stand-in for vLLM's server and its client, as far as `run-case.sh` can tell.

What the server does is in its variable `ENGINE`: a throughput, `crash`, `hang` or `refuse`.
"""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

ENGINE, PORT = os.environ.get("ENGINE", "1000"), int(os.environ["PORT"])


class Server(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/health" and ENGINE == "hang":
            time.sleep(600)
        if self.path != "/health" and ENGINE == "crash":
            print("RuntimeError: CUDA error: an illegal memory access was encountered", flush=True)
            os._exit(1)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def serve():
    if ENGINE == "refuse":
        print("vllm: error: unrecognized arguments: --fast")
        sys.exit(2)
    with HTTPServer(("127.0.0.1", PORT), Server) as server:
        print("INFO:     Application startup complete.", flush=True)
        server.serve_forever()


def bench():
    build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{PORT}/v1/completions")
    folder = Path(sys.argv[sys.argv.index("--result-dir") + 1])
    throughput = float(ENGINE) + 2 * int(folder.name[-1]) - 4
    result = {"model_id": "Qwen/Qwen3-8B", "num_prompts": 32, "completed": 32}
    load = sys.argv[sys.argv.index("--max-concurrency") + 1]
    result |= {
        "max_concurrency": int(load),
        "duration": 32768 / throughput,
        "total_output_tokens": 32768,
    }
    result |= {"output_throughput": throughput, "mean_ttft_ms": 210.0, "p99_ttft_ms": 400.0}
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    {"serve": serve, "bench": bench}[sys.argv[1]]()
