"""Checking a camera's TLS certificate before it is sent a password.

FFmpeg checks one only on request, and does not say why it refused. So Python connects first, to find the cause of a
refusal. FFmpeg is then told whom to trust, and checks its own connection.
"""

import re
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi

from heatcount.errors import HeatcountError
from heatcount.files import read_bytes

_TLS_PORTS = {"rtsps": 322, "https": 443}
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
_IPV4 = re.compile(r"\d+(\.\d+){3}")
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


def tls_options(url: str, ca_file: Path | None, timeout: float) -> dict[str, str]:
    """With these, FFmpeg reaches only the right camera. Raises `OSError` if another answers now."""
    parts = urlsplit(url)
    # Also for plain HTTP, which may be redirected.
    options = {"tls_verify": "1", "ca_file": str(ca_file or _system_ca_file())}
    if parts.scheme not in _TLS_PORTS:
        return options
    address = (parts.hostname or "", parts.port or _TLS_PORTS[parts.scheme])
    context = tls_context(ca_file)
    if ca_file:
        context.check_hostname = False
        certificate, name = _handshake(context, address, timeout)
        # The camera's own certificate is proof enough, and is seldom made out to the name that it is reached by.
        if certificate in read_certificates(ca_file):
            if name is None:
                cause = "its certificate has no name that can be checked. Make a new one, for a name like camera1"
                raise OSError(None, cause)
            return options | {"verifyhost": name}
        context.check_hostname = True
    _handshake(context, address, timeout)
    return options


def _handshake(context: ssl.SSLContext, address: tuple[str, int], timeout: float) -> tuple[bytes | None, str | None]:
    """The server's certificate, and a name that it is made out to."""
    with (
        socket.create_connection(address, timeout) as connection,
        context.wrap_socket(connection, server_hostname=address[0]) as secured,
    ):
        fields: dict[str, Any] = dict(secured.getpeercert() or {})
        names = [name for kind, name in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
        common_names = [name for part in fields["subject"] for kind, name in part if kind == "commonName"]
        # FFmpeg looks for an IP address only among the alternative names.
        names += [name for name in common_names if not _IPV4.fullmatch(name)]
        return secured.getpeercert(binary_form=True), next(iter(names), None)


def _system_ca_file() -> str:
    return ssl.get_default_verify_paths().cafile or certifi.where()
