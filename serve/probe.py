"""A container's health check, for an image that has no curl: `python -m heatcount.serve.probe`."""

import os
import sys
from http.client import HTTPConnection

from heatcount.serve.settings import DEFAULT_PORT, parse_port

if __name__ == "__main__":
    port = parse_port(os.environ.get("HEATCOUNT_PORT", DEFAULT_PORT))
    connection = HTTPConnection("127.0.0.1", port, timeout=4)
    try:
        connection.request("GET", "/readyz")
        if connection.getresponse().status != 200:
            sys.exit("The server is not ready.")
        sys.exit(0)
    except OSError as error:
        sys.exit(f"The server does not answer: {error}")
