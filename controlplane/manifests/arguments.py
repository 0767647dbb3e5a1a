"""The arguments of the sets that point a cluster at the hooks."""

import argparse
import base64
import re
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from controlplane.manifests.objects import Manifest
from devices.inventory.quantity import is_extended


def add_cluster_and_authority(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cluster", required=True, type=_cluster, help="this cluster's name in Slotboard"
    )
    parser.add_argument(
        "--ca-file",
        type=_authority,
        metavar="F",
        help="the authority of --hooks-cert, or that certificate if it is self-signed",
    )


def _cluster(text: str) -> str:
    """Not a context such as `prod.example.com`: hooks under that name would check nothing."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", text := text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name that the Clusters page shows")
    return text


def name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", text := text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name")
    return text


def url(text: str) -> str:
    parts = urlsplit(text.strip())
    if (
        parts.scheme != "https"
        or not parts.hostname
        or parts.username
        or parts.query
        or parts.fragment
    ):
        raise argparse.ArgumentTypeError(f"{text!r} is not https://HOST:PORT")
    return parts.geturl().partition("/hooks/")[0].rstrip("/")


def service(text: str) -> Manifest:
    match = re.fullmatch(r"([a-z0-9-]+)/([a-z0-9-]+)(?::([0-9]{1,5}))?", text.strip())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAMESPACE/NAME[:PORT]")
    return {"namespace": match[1], "name": match[2], "port": int(match[3] or 443)}


def _authority(file: str) -> str:
    """Only its certificates: the file may hold a private key too."""
    try:
        certificates = x509.load_pem_x509_certificates(Path(file).read_bytes())
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {file}: {error.strerror}") from None
    except ValueError:
        raise argparse.ArgumentTypeError(f"{file} holds no PEM certificate") from None
    bundle = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)
    return base64.b64encode(bundle).decode()


def resource(text: str) -> str:
    if not is_extended(text := text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is no extended resource, like nvidia.com/gpu")
    return text
