"""Who may connect: the keys in a file, read afresh for every request, so that revoking takes effect at once."""

from pathlib import Path

from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_durably
from occam.shared.link.keys import ALLOWED_KEYS, DEVICE_KEY, KeyPair, checked_key


class AuthorizedKeys:
    """The rig's own `keys`, and the list of hosts that may connect, both in its state folder."""

    def __init__(self, state: Path) -> None:
        self.keys = KeyPair.at(state / DEVICE_KEY)
        self._path, self._own = state / ALLOWED_KEYS, self.keys.public

    def hosts(self) -> dict[str, str]:
        """Each allowed host's name, by its key. A line of the file is a key, a space, and a name."""
        lines = map(str.split, read_text(self._path).splitlines()) if self._path.exists() else ()
        return {words[0].lower(): " ".join(words[1:]) for words in lines if words and not words[0].startswith("#")}

    def admits(self, key: str) -> bool:
        """Whether a public key may connect: the rig's own, or a listed one. An unreadable file admits no host."""
        try:
            return key == self._own or key in self.hosts()
        except (OccamError, OSError):
            return False

    def _save(self, hosts: dict[str, str]) -> None:
        write_durably(self._path, "".join(f"{key} {name}\n" for key, name in hosts.items()).encode(), mode=0o600)

    def allow(self, key: str, name: str = "") -> None:
        """Add a host's public key to the list."""
        hosts, key = self.hosts(), checked_key(key)
        self._save(hosts | {key: " ".join(name.split()) or hosts.get(key, "")})

    def revoke(self, key_or_name: str) -> set[str]:
        """Remove every host with this key or name from the list, and give their keys."""
        hosts = self.hosts()
        kept = {key: name for key, name in hosts.items() if key_or_name.lower() != key and key_or_name != name}
        if kept == hosts or not key_or_name:
            raise OccamError(f"no allowed host is {key_or_name!r}; `occam device key` lists them")
        self._save(kept)
        return hosts.keys() - kept.keys()
