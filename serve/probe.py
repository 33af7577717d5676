"""A container's health check, for an image that has no curl: `python -m heatcount.serve.probe`."""

import os
import sys
from http.client import HTTPConnection

from heatcount.serve.settings import DEFAULT_PORT, parse_port

if __name__ == "__main__":
    connection = HTTPConnection("127.0.0.1", parse_port(os.environ.get("HEATCOUNT_PORT", DEFAULT_PORT)), timeout=4)
    try:
        connection.request("GET", "/readyz")
        sys.exit(0 if connection.getresponse().status == 200 else "The server is not ready.")
    except OSError as error:
        sys.exit(f"The server does not answer: {error}")
