"""A broker's URL: where it is, and how to log in."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from motewatch.errors import Refusal

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
OPTIONS = (
    "ca",
    "cert",
    "key",
    "password_file",
    "password_env",
    "version",
    "keepalive",
    "max_packet_size",
)
PASSWORD_VARIABLE = "MQTT_PASSWORD"


@dataclass(frozen=True, slots=True)
class Address:
    """Its text never shows the password.

    >>> str(Address.parse("mqtts://ann:secret@broker.example?version=5"))
    'mqtts://broker.example:8883'
    """

    host: str
    port: int
    scheme: str = "mqtt"
    path: str = ""
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    version: str = "3.1.1"
    keepalive: int = 30
    max_packet_size: int | None = None
    private: bool = False
    """Whether it is the address of the private broker, for want of a --broker."""
    supervised: bool = field(default=False, compare=False)
    """Whether the `run` that started this process also started that broker."""
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False, compare=False)
    """As the URL gave them."""

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.path}"

    @property
    def url(self) -> str:
        """All of it, for a command line: a password that it held is taken from a variable.

        >>> Address.parse("mqtt://ann:secret@broker.example?version=5").url
        'mqtt://ann@broker.example:1883?version=5&password_env=MQTT_PASSWORD'
        """
        options = dict(self.options)
        if self.password and "password_file" not in options:
            options.setdefault("password_env", PASSWORD_VARIABLE)
        login = f"{quote(self.user, safe='')}@" if self.user else ""
        query = f"?{urlencode(options, safe='/')}" if options else ""
        return str(self).replace("://", f"://{login}", 1) + query

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @classmethod
    def parse(cls, url: str) -> Self:
        # No message quotes the URL: a mistyped one can have its password anywhere.
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            options = dict(parse_qsl(parts.query, keep_blank_values=True))
            port, keepalive = parts.port, int(options.get("keepalive", 30))
            max_packet_size = int(options.get("max_packet_size", 0)) or None
            if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            if parts.path.strip("/") and parts.scheme in ("mqtt", "mqtts"):
                raise ValueError
            parts.hostname.encode("idna")  # as the socket will
        except ValueError:
            raise Refusal(
                "a broker's URL is mqtt://[user[:password]@]host[:port][?option=value], "
                "with any / ? # or @ in the password percent-encoded"
            ) from None
        if parts.scheme not in PORTS:
            raise Refusal(f"a broker's URL starts with one of {', '.join(PORTS)}")
        if options.keys() - OPTIONS:
            raise Refusal(f"a broker's URL takes only the options {', '.join(OPTIONS)}")
        if options.get("version", "5") not in ("3.1.1", "5") or not 1 <= keepalive <= 65535:
            raise Refusal("in a broker's URL, version is 3.1.1 or 5, and keepalive 1 to 65535")
        if max_packet_size and max_packet_size < 2048:
            raise Refusal("in a broker's URL, max_packet_size is at least 2048")
        address = cls(
            host=parts.hostname,
            port=port or PORTS[parts.scheme],
            scheme=parts.scheme,
            path=parts.path.rstrip("/"),
            user=parts.username and unquote(parts.username),
            password=_password(options) or (parts.password and unquote(parts.password)),
            ca=options.get("ca") or None,
            cert=options.get("cert"),
            key=options.get("key") or None,
            version=options.get("version", "3.1.1"),
            keepalive=keepalive,
            max_packet_size=max_packet_size,
            options=tuple(options.items()),
        )
        if (address.ca or address.cert or address.key) and not address.tls:
            raise Refusal(f"certificates need mqtts:// or wss://, but the broker is {address}")
        if address.password and not address.user:
            raise Refusal(f"a password needs a user, as in {address.scheme}://user@host")
        return address


def _password(options: dict[str, str]) -> str | None:
    # Neither name is quoted: `password_env=$SECRET` puts the password in its place.
    if name := options.get("password_env"):
        if name not in os.environ:
            raise Refusal("password_env: no variable of that name is set")
        return os.environ[name]
    if path := options.get("password_file"):
        try:
            return Path(path).read_text("utf-8-sig").rstrip("\r\n")
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise Refusal(f"password_file: cannot read it: {cause}") from None
    return None
