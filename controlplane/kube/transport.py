"""The way to a server: its address, TLS and proxy."""

import ipaddress
import ssl
import tempfile
from urllib.parse import unquote
from urllib.request import getproxies_environment

import urllib3
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from controlplane.kube.credentials import pem
from controlplane.kube.errors import KubeconfigError
from controlplane.kube.kubeconfig import Server

POOL_SIZE = 32  # idle connections kept; every source needs one


def address(server: Server) -> Url:
    """The server's URL, without any password. It may have a path, as behind Rancher."""
    url = _parse(server.server, "server", ("https", "http"))
    return Url(url.scheme, None, url.host, url.port, (url.path or "").rstrip("/") or None)


def is_loopback(url: Url) -> bool:
    try:
        return ipaddress.ip_address((url.host or "").strip("[]")).is_loopback
    except ValueError:
        return url.host == "localhost"


def open_pool(server: Server, certificate: bytes) -> urllib3.PoolManager:
    """Connections that present the given certificate. Nothing is contacted yet."""
    url = address(server)
    proxy, exempt = server.proxy_url, None
    if not proxy and not is_loopback(url):
        environment = getproxies_environment()
        proxy, exempt = environment.get(url.scheme or "", ""), environment.get("no")
    pool = _through(proxy, url, exempt) if proxy else urllib3.PoolManager()
    pool.connection_pool_kw["maxsize"] = POOL_SIZE
    if url.scheme == "https":
        context = _tls(server, certificate)
        pool.connection_pool_kw.update(
            ssl_context=context,
            cert_reqs=context.verify_mode,
            server_hostname=server.tls_server_name or None,
        )
    return pool


def _through(proxy: str, url: Url, exempt: str | None) -> urllib3.PoolManager:
    # Imported here, as the library takes longer to load than a small cluster takes to sync.
    from kubernetes.client.configuration import Configuration
    from kubernetes.client.rest import RESTClientObject

    via = _parse(proxy, "proxy", ("http", "https", "socks5", "socks5h"))
    settings = Configuration(host=url.url)
    # Go's socks5 leaves name lookup to the proxy, which urllib3 calls socks5h.
    settings.proxy, settings.no_proxy = via.url.replace("socks5://", "socks5h://", 1), exempt
    if via.auth and via.scheme in ("http", "https"):
        settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(via.auth))
    try:
        pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
    except ImportError:
        raise KubeconfigError("A SOCKS proxy needs the PySocks package.") from None
    return pool


def _parse(text: str, what: str, schemes: tuple[str, ...]) -> Url:
    try:
        url = parse_url(text.strip() if "://" in text else f"{schemes[0]}://{text.strip()}")
    except LocationParseError:
        url = Url()
    if not url.host or url.scheme not in schemes:
        raise KubeconfigError(f"The {what} address is not a URL of {' or '.join(schemes)}.")
    return url


def _tls(server: Server, certificate: bytes) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses CAs that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    authority = pem(server.certificate_authority_data, server.certificate_authority, "CA")
    if server.insecure_skip_tls_verify:
        if authority:
            raise KubeconfigError("The kubeconfig sets both a CA and insecure-skip-tls-verify.")
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise KubeconfigError("The kubeconfig's CA is not a PEM certificate.") from None
    else:
        context.load_default_certs()

    if certificate:
        # OpenSSL takes keys only from files. This one is private, and gone at once.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(certificate)
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise KubeconfigError(
                    "The client certificate and key are not a matching, unencrypted PEM pair."
                ) from None
    return context
