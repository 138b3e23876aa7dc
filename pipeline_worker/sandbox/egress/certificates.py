"""A certificate authority for one job, so that the proxy can add credentials to requests for an HTTPS index.

Tools then see each index's real address, and that is what they write into lock files.
"""

import ssl
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


def impersonate(hosts: Collection[str], folder: Path) -> tuple[ssl.SSLContext, bytes]:
    """A server context for these hosts, and the certificate of the authority that vouches for it."""
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    signing = x509.KeyUsage(False, False, False, False, False, True, True, False, False)

    def issue(name: str, subject: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=sandbox authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN=sandbox {name}"),
            public_key=subject.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + timedelta(days=7),
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(subject.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(_PEM)

    certificate = issue("proxy", key, x509.SubjectAlternativeName([_name(host) for host in hosts]))
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    chain = folder / "proxy.pem"
    chain.write_bytes(private + certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    chain.unlink()
    return context, issue("authority", authority_key, x509.BasicConstraints(True, 0), signing)


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
