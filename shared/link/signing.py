"""Signs upgrades. Root installs them, so it must not take the word of the unprivileged service that received them."""

import hashlib
import hmac

from occam.shared.link.keys import KeyPair


def upgrade_token(host: KeyPair, rig_key: str) -> str:
    """The secret that a rig's owner gives to its root, to let this host upgrade it. Each rig has another."""
    return hmac.digest(bytes.fromhex(host.secret), f"upgrades of {rig_key}".encode(), "sha256").hex()


def signature(token: str, upgrade_id: str, name: str, wheel: bytes) -> str:
    """Vouches for one upgrade to a wheel with this name and content."""
    signed = f"{upgrade_id}\n{name}\n{hashlib.sha256(wheel).hexdigest()}"
    return hmac.digest(bytes.fromhex(token), signed.encode(), "sha256").hex()
