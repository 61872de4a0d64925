"""Settings: defaults, then a TOML file, then `MOTEWATCH_*` variables, then flags."""

import re
import tomllib
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, PrivateAttr, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from motewatch.alerts.settings import AlertSettings
from motewatch.errors import Refusal, explain
from motewatch.fusion.settings import FusionSettings
from motewatch.links.settings import LinkSettings
from motewatch.messages.topics import Topics
from motewatch.outliers.settings import OutlierSettings
from motewatch.positions.settings import PositionSettings
from motewatch.settings import Section
from motewatch_services.settings.adapters import AdapterSettings
from motewatch_services.settings.address import Address
from motewatch_services.settings.bridge import BridgeSettings
from motewatch_services.settings.cluster import ClusterSettings
from motewatch_services.settings.homeassistant import HomeAssistantSettings
from motewatch_services.settings.rabbit import SCHEMES, DotlessTopics, Rabbit

LOOPBACK = "127.0.0.1"


def _data_folder() -> Path:
    try:
        return user_data_path("motewatch", appauthor=False)
    except RuntimeError:  # a container's user may have no home
        return Path("motewatch-data")


class SiteSettings(Section):
    """The settings that may differ from site to site."""

    links: LinkSettings = LinkSettings()
    outliers: OutlierSettings = OutlierSettings()
    positions: PositionSettings = PositionSettings()
    fusion: FusionSettings = FusionSettings()
    alerts: AlertSettings = AlertSettings()
    anchors: Path | None = None
    """A file of anchors that the positions worker reads at each start. Only under `sites`."""
    survey: Path | None = None
    """Likewise, a file of surveyed scans."""
    floor_plan: Path | None = None
    """A PNG, JPEG or WebP image that the dashboard draws under the map. Only under `sites`."""
    floor_plan_box: tuple[float, float, float, float] | None = None
    """Where that image lies, in metres: left, bottom, right, top."""

    @model_validator(mode="after")
    def _check_floor_plan(self) -> Self:
        if (self.floor_plan is None) != (self.floor_plan_box is None):
            raise ValueError("floor_plan: it and floor_plan_box need each other")
        if self.floor_plan_box:
            left, bottom, right, top = self.floor_plan_box
            if left >= right or bottom >= top:
                raise ValueError("floor_plan_box: the order is left, bottom, right, top")
        return self


class Settings(BaseSettings, SiteSettings):
    """Everything that a service can be told."""

    model_config = SettingsConfigDict(
        env_prefix="MOTEWATCH_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
    )

    broker: SecretStr | None = None
    """The broker's URL. Without it, `run` starts a private broker on `broker_port`."""
    broker_port: int = Field(1883, ge=1, le=65535)
    """The private broker's port."""
    broker_program: Literal["auto", "mosquitto", "amqtt"] = "auto"
    """Which private broker runs. `auto` takes Mosquitto if it is installed."""
    broker_password: SecretStr | None = Field(None, min_length=1)
    """Opens the private Mosquitto to the LAN. Every client then logs in with it, as `motewatch`."""
    broker_host: IPv4Address | None = None
    """With `broker_password`, the one address to listen on beside loopback. Default: all."""
    prefix: str = Field("motewatch", pattern=r"^[^+#$/\x00]([^+#\x00]*[^+#/\x00])?$")
    """What every topic starts with."""
    data: Path = Field(default_factory=_data_folder)
    """The folder of the store."""
    store: SecretStr | None = None
    """PostgreSQL's URL, in place of `data`. Workers take it together with an `amqp://` broker."""
    history_mb: float = Field(1024, ge=1)
    """The most disk that each worker's history may take; in a cluster, each queue's."""
    separate_workers: bool = False
    """Gives each of `run`'s workers a process, and so a core, of its own, for more memory."""
    host: str = "127.0.0.1"
    """Where the gateway listens. Anything but loopback needs a `token`, or `port_mapped`."""
    port: int = Field(8000, ge=1, le=65535)
    """The gateway's port."""
    token: SecretStr | None = None
    """What clients of the gateway must present."""
    port_mapped: bool = False
    """True in a container whose port mapping keeps the gateway on the host's loopback."""
    allowed_hosts: tuple[str, ...] = ()
    """Names by which the gateway is reached, beside `localhost` and IP addresses."""
    metrics_limit: int = Field(5000, ge=0)
    """The most links, and the most nodes, that get series of their own in `/metrics`."""
    cluster: ClusterSettings = ClusterSettings()
    adapters: AdapterSettings = AdapterSettings()
    bridge: BridgeSettings = BridgeSettings()
    homeassistant: HomeAssistantSettings = HomeAssistantSettings()
    sites: dict[str, dict[str, Any]] = {}
    """By site name, the job settings that differ from the above."""

    _broker_is_supervised: bool = PrivateAttr(False)

    @property
    def rabbit(self) -> Rabbit | None:
        """The broker, if it is a cluster's."""
        return Rabbit.parse(self._url) if self._clustered else None

    @property
    def address(self) -> Address:
        """Where the broker speaks MQTT."""
        if self.broker is not None:
            return rabbit.mqtt if (rabbit := self.rabbit) else Address.parse(self._url)
        password = self.broker_password.get_secret_value() if self.broker_password else None
        return Address(
            LOOPBACK,
            self.broker_port,
            user=password and "motewatch",
            password=password,
            private=True,
            supervised=self._broker_is_supervised,
        )

    @property
    def broker_hosts(self) -> list[str]:
        """Where the private broker listens. An empty name stands for every address."""
        host = self.broker_host
        if self.broker_password and (host is None or host.is_unspecified):
            return [""]
        return list(dict.fromkeys([LOOPBACK, str(host or LOOPBACK)]))

    def with_supervised_broker(self) -> Self:
        """These settings, for the services of a `run` that has started the private broker."""
        settings = self.model_copy()
        settings._broker_is_supervised = True
        return settings

    @property
    def topics(self) -> Topics:
        return (DotlessTopics if self._clustered else Topics)(self.prefix)

    @property
    def _url(self) -> str:
        return self.broker.get_secret_value() if self.broker else ""

    @property
    def _clustered(self) -> bool:
        return self._url.partition("://")[0].lower() in SCHEMES

    def servers(self) -> tuple[Rabbit, str] | None:
        """A cluster's broker and its store's URL; None on one machine."""
        if (rabbit := self.rabbit) and self.store:
            return rabbit, self.store.get_secret_value()
        if rabbit or self.store:
            raise Refusal("a cluster needs both --broker amqp://… and --store postgresql://…")
        return None

    def site(self, name: str) -> SiteSettings:
        """The settings in force at one site."""
        common = self.model_dump(include=set(SiteSettings.model_fields), exclude_unset=True)
        return SiteSettings.model_validate(_merged(common, self.sites.get(name, {})))

    @model_validator(mode="after")
    def _check_sites(self) -> Self:
        for own in "anchors", "survey", "floor_plan":
            if getattr(self, own):
                raise ValueError(f"{own} is for one site: set it under [sites.NAME]")
        for name in self.sites:
            try:
                self.site(name)
            except ValidationError as error:
                raise ValueError(f"sites.{name}.{explain(error)}") from error
        return self

    @model_validator(mode="after")
    def _check_broker_host(self) -> Self:
        if self.broker_hosts != [LOOPBACK] and not self.broker_password:
            raise ValueError("broker_host: set broker_password before opening the broker to others")
        return self

    @model_validator(mode="after")
    def _check_prefix(self) -> Self:
        # An AMQP name has at most 255 bytes, and the prefix is only the start of ours.
        if self._clustered and (set(self.prefix) & set(".*") or len(self.prefix.encode()) > 200):
            raise ValueError("prefix: on RabbitMQ it has at most 200 bytes, and no . or *")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)  # `load` layers the sources


def load(config: Path | None = None, **flags: Any) -> Settings:
    """Settings from every source. A flag that is None was not given; a table is a dict."""
    try:
        written = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise Refusal(f"cannot read the settings in {config}: {error}") from error
    try:
        return Settings(**_merged(_merged(written, EnvSettingsSource(Settings)()), flags))
    except ValidationError as error:
        raise Refusal(f"bad setting: {explain(error)}") from None
    except SettingsError as error:
        # It names the field only in its text.
        name = "".join(re.findall(r'field "(\w+)"', str(error))).upper()
        raise Refusal(
            f'bad setting: MOTEWATCH_{name}: a list or a table is written as JSON, such as ["a"]'
        ) from None


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.get(key, {}), dict):
            merged[key] = _merged(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged
