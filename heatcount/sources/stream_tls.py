"""Checking a camera's TLS certificate before it is sent a password."""

import re
import socket
import ssl
from pathlib import Path

import certifi

from heatcount.errors import HeatcountError
from heatcount.files import read_bytes

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
# OpenSSL's codes for another host name, and for another IP address.
_NAME_MISMATCHES = (62, 64)


def read_certificates(path: Path) -> list[bytes]:
    """Those of a PEM file, in DER."""
    try:
        blocks = [block.decode() for block in _PEM.findall(read_bytes(path))]
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(blocks))
        return list(map(ssl.PEM_cert_to_DER_cert, blocks))
    except (ssl.SSLError, ValueError):
        raise HeatcountError(
            f"{path} holds no certificate in PEM form, which begins with -----BEGIN CERTIFICATE-----. "
            "Convert one with: openssl x509 -inform der -in FILE -out FILE.pem"
        ) from None


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """It trusts what `ca_file` holds, be that a CA's certificate or a server's own. Without one, the system's CAs."""
    if ca_file:
        context = ssl.create_default_context(cadata=b"".join(read_certificates(ca_file)))
    else:
        context = ssl.create_default_context(cafile=_system_ca_file())
    # Python 3.13's strict mode refuses the certificates that most devices make for themselves.
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def why_refused(error: ssl.SSLCertVerificationError) -> str:
    """The cause and the fix, without the address."""
    cause = "it is for another name" if error.verify_code in _NAME_MISMATCHES else error.verify_message
    return f"its certificate was refused ({cause}). Give its own certificate, or its CA's, as `ca_file`"


def camera_context(server: tuple[str, int], ca_file: Path | None, timeout: float) -> ssl.SSLContext:
    """For connecting to this host and port, and to no other. It raises `OSError` if a stranger answers now."""
    context = tls_context(ca_file)
    if ca_file is None:
        return context
    context.check_hostname = False
    shown = _shown_certificate(context, server, timeout)
    context.check_hostname = True
    if shown not in read_certificates(ca_file):
        return context
    # The camera's own certificate is proof enough, and is seldom made out to the name that it is reached by.
    pinned = ssl.create_default_context(cadata=shown)
    pinned.verify_flags = context.verify_flags
    pinned.check_hostname = False
    return pinned


def _shown_certificate(context: ssl.SSLContext, server: tuple[str, int], timeout: float) -> bytes | None:
    with (
        socket.create_connection(server, timeout) as connection,
        context.wrap_socket(connection, server_hostname=server[0]) as secured,
    ):
        return secured.getpeercert(binary_form=True)


def _system_ca_file() -> str:
    return ssl.get_default_verify_paths().cafile or certifi.where()
