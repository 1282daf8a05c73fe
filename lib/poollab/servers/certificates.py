"""TLS certificates for loopback, made on the spot and trusted only by whoever is handed them."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from poollab.servers.server import Server


class Certificates(NamedTuple):
    authority: Path  # for a client to trust
    revoked: Path  # the authority's list of revoked certificates, which is empty
    certificate: Path
    key: Path


def certify(server: Server) -> Certificates:
    """Write them in a server's folder. The authority's key is never saved, so it signs no more."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    valid = datetime.now(UTC) - timedelta(days=1), datetime.now(UTC) + timedelta(days=30)
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = x509.Name.from_rfc4514_string("CN=poollab")
    pem, digest = serialization.Encoding.PEM, hashes.SHA256()

    def issue(subject: x509.Name, own: ec.EllipticCurvePrivateKey, *uses: Any) -> bytes:
        public, serial = own.public_key(), x509.random_serial_number()
        draft = x509.CertificateBuilder(issuer, subject, public, serial, *valid)
        # Python's strict check of a certificate asks for these two.
        signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        for extension in (signed_by, x509.SubjectKeyIdentifier.from_public_key(public), *uses):
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return draft.sign(signer, digest).public_bytes(pem)

    signing = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=True,
        crl_sign=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(server.host))]
    localhost = x509.Name.from_rfc4514_string("CN=localhost")
    revoked = x509.CertificateRevocationListBuilder(issuer, *valid)
    files = {
        "authority.crt": issue(issuer, signer, x509.BasicConstraints(True, None), signing),
        "authority.crl": revoked.sign(signer, digest).public_bytes(pem),
        "server.crt": issue(localhost, key, x509.SubjectAlternativeName(names)),
        "server.key": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    }
    return Certificates(*(server.write(n, data.decode(), shown=False) for n, data in files.items()))
