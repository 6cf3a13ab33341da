"""Start a server, and grade a photo over HTTP with the standard library: python serve_and_grade.py FOLDER PHOTO"""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

folder, photo = map(Path, sys.argv[1:])
command = [sys.executable, "-m", "fruitzoo_cli", "serve", folder, "--port", "0"]

with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
    try:
        link = next(line.split()[1] for line in server.stderr if line.startswith("Open "))
        request = Request(f"{link}v1/models/{folder.name}/grade", photo.read_bytes())
        with build_opener(ProxyHandler({})).open(request) as answer:  # through no proxy, so the photo stays here
            (result,) = json.load(answer)["results"]
    finally:
        server.terminate()

print(result["grades"]["ripeness"]["label"], result["status"])
