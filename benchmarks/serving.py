"""Requests a second over loopback beside LitServe, and five minutes under 64 clients. It needs `wrk`."""

import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks import alternatives, data_folder, print_header, print_row
from benchmarks.speed import same_network
from fruitzoo.data.inputs import walk

_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("{body}", "rb"):read("*a")
wrk.headers["Content-Type"] = "{kind}"
function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print("RESULT", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


@contextmanager
def running(*words: object) -> Iterator[tuple[str, psutil.Process]]:
    """Start a server on a free port, which is its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = psutil.Popen([*map(str, words), str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", process
    finally:
        for one in [*process.children(recursive=True), process]:
            one.kill()


def load(url: str, photo: str, scratch: Path, clients: int, seconds: int) -> subprocess.Popen:
    request = httpx.Request("POST", url, files={"photos": ("photo.jpg", Path(photo).read_bytes())})
    (scratch / "body").write_bytes(request.read())
    (scratch / "post.lua").write_text(_SCRIPT.format(body=scratch / "body", kind=request.headers["content-type"]))
    words = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--timeout", "30", "-s", scratch / "post.lua", url]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def outcome(wrk: subprocess.Popen) -> list[float]:
    """Requests a second, the 99th percentile in ms, and failures."""
    return [float(figure) for figure in re.search(r"RESULT(.*)", wrk.communicate()[0])[1].split()]


def main(data: Path, scratch: Path) -> None:
    photos = {"Small": next(walk(str(data / "ripeness/banana"))), "Phone": next(walk(str(data / "phone")))}
    fruitzoo = [Path(sys.executable).with_name("fruitzoo"), "serve", "ripeness"]
    if "hold" in sys.argv:
        with running(*fruitzoo, "--port") as (url, server):
            wrk, memory = load(f"{url}/v1/models/ripeness/grade", photos["Small"], scratch, 64, 300), []
            for _ in range(5):
                time.sleep(59)
                memory.append(round(server.memory_info().rss / 1e6))
            print("64 clients: requests a second, 99th percentile and failures", outcome(wrk), "MB each minute", memory)
        return

    alternatives.onnx_baseline(scratch)
    same_network(data, scratch).save(scratch / "alike")
    with ExitStack() as stack:
        theirs, _ = stack.enter_context(
            running(sys.executable, "-P", Path(__file__).with_name("litserve_baseline.py"), scratch / "plain.onnx")
        )
        ours, _ = stack.enter_context(running(*fruitzoo, scratch / "alike", "--port"))
        urls = {"LitServe": f"{theirs}/predict", "fruitzoo, same network": f"{ours}/v1/models/alike/grade"}
        urls["fruitzoo, `ripeness`"] = f"{ours}/v1/models/ripeness/grade"
        print_header(
            "16 connections, multipart",
            ["Photo", "Server", "Requests a second", "× LitServe", "99th percentile, ms"],
        )
        for size, photo in photos.items():
            rounds = {name: [] for name in urls}
            for _ in range(3):
                for name, url in urls.items():
                    rounds[name].append(outcome(load(url, photo, scratch, 16, 4)))
                    time.sleep(1)  # for requests that were still in flight
            assert not any(failed for some in rounds.values() for *_, failed in some), rounds
            figures = {name: [median(column) for column in zip(*some, strict=True)] for name, some in rounds.items()}
            for name, (rate, worst, _) in figures.items():
                print_row(size, name, rate, f"{rate / figures['LitServe'][0]:.2f}", round(worst))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(data_folder(), Path(folder))
