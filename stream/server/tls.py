"""Reads certificates and keys."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from layerflow.errors import InputError


def load_certificate(context: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    with reading_pem("a certificate and its key", certificate, key):
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would prompt


@contextmanager
def reading_pem(contents: str, *paths: Path | None) -> Iterator[None]:
    named = " and ".join(str(path) for path in paths if path)
    try:
        yield
    except ssl.SSLError as error:
        raise InputError(f"{named} must hold {contents}, in PEM with no passphrase") from error
    except OSError as error:
        raise InputError(f"can't read {named}: {error.strerror}") from error
