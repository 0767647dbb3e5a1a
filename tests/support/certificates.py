"""Self-signed certificates, for TLS servers and their clients."""

import base64
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificate:
    """Valid for one DNS name, and for no address. `pem` and `key` are bytes."""

    def __init__(self, name, days=30):
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        now = datetime.now(UTC).replace(microsecond=0)
        self.expires_at = now + timedelta(days)
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(365))
            .not_valid_after(self.expires_at)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
            .sign(key, hashes.SHA256())
        )
        encoding = serialization.Encoding.PEM
        self.pem = certificate.public_bytes(encoding)
        self.key = key.private_bytes(
            encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def as_authority(self):
        return {"certificate-authority-data": base64.b64encode(self.pem).decode()}

    def as_user(self):
        return {
            "client-certificate-data": base64.b64encode(self.pem).decode(),
            "client-key-data": base64.b64encode(self.key).decode(),
        }

    def server_context(self, folder, *clients):
        """For a server that presents this certificate, and recognises those of `clients`."""
        file = folder / "server.pem"
        file.write_bytes(self.pem + self.key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        for client in clients:
            context.verify_mode = ssl.CERT_OPTIONAL
            context.load_verify_locations(cadata=client.pem.decode())
        return context
