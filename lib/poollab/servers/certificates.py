"""TLS certificates for loopback, made on the spot and trusted only by whoever is handed them."""

import datetime
import ipaddress
from pathlib import Path
from typing import NamedTuple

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

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = x509.Name.from_rfc4514_string("CN=poollab")

    def draft(subject: x509.Name, own: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        is_authority = own is signer
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        return (
            x509.CertificateBuilder(issuer, subject, own.public_key(), x509.random_serial_number())
            .not_valid_before(now - day)
            .not_valid_after(now + 30 * day)
            .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(own.public_key()), False)
            .add_extension(signed_by, critical=False)
        )

    names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(server.host))]
    leaf = draft(x509.Name.from_rfc4514_string("CN=localhost"), key)
    leaf = leaf.add_extension(x509.SubjectAlternativeName(names), critical=False)
    revoked = x509.CertificateRevocationListBuilder(issuer, now - day, now + 30 * day)
    pem, digest = serialization.Encoding.PEM, hashes.SHA256()
    files = {
        "authority.crt": draft(issuer, signer).sign(signer, digest).public_bytes(pem),
        "authority.crl": revoked.sign(signer, digest).public_bytes(pem),
        "server.crt": leaf.sign(signer, digest).public_bytes(pem),
        "server.key": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    }
    return Certificates(*(server.write(n, data.decode(), shown=False) for n, data in files.items()))
