"""An owner's Secure Boot key."""

from tiercache import process


def make_key(folder, name="owner"):
    """A new (key, certificate)."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    process.run([*request, "-keyout", key, "-out", certificate])
    return key, certificate
