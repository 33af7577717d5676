"""A container's health check, for an image that has no curl: `python -m heatcount.serve.probe`."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    connection = HTTPConnection("127.0.0.1", int(os.environ.get("HEATCOUNT_PORT", 8000)), timeout=4)
    try:
        connection.request("GET", "/readyz")
        sys.exit(0 if connection.getresponse().status == 200 else "The server is not ready.")
    except OSError as error:
        sys.exit(f"The server does not answer: {error}")
