"""Settings."""

from __future__ import annotations

import dataclasses
import json
import numbers
import os
import re
from pathlib import Path

from . import _native
from ._errors import InvalidConfigError
from ._policies import FlushingPolicy


def text_of(value: object) -> str:
    """A parameter's value, as YAML writes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _to_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, FlushingPolicy):
        limits = dataclasses.asdict(value).items()
        return {key: "unlimited" if limit is None else limit for key, limit in limits}
    raise InvalidConfigError(f"{value!r} cannot be the value of a setting")


class Config:
    """The keys and values of the YAML file, with the same checks.

    >>> config = Config(backends=["cuda", "cpu"], memory={"limit": "80%"})

    Relative paths start from the current directory.
    """

    def __init__(self, **settings: object) -> None:
        text = json.dumps(settings, default=_to_json, ensure_ascii=False)
        try:
            self._handle = _native.Config.parse(text, Path.cwd())
        except InvalidConfigError as error:
            # The position is in a text that the caller never wrote.
            raise InvalidConfigError(re.sub(r"^<config>:\d+:\d+: ", "", str(error))) from None

    @classmethod
    def _of(cls, handle: _native.Config) -> Config:
        config = cls.__new__(cls)
        config._handle = handle
        return config

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Config:
        return cls._of(_native.Config.load(file))

    @classmethod
    def parse(cls, yaml: str, folder: str | os.PathLike[str] = "") -> Config:
        """Relative paths start from `folder`; without one they are an error."""
        return cls._of(_native.Config.parse(yaml, folder))

    @classmethod
    def load_default(cls) -> Config:
        """Loads `default_path()`, or gives the defaults where there is none."""
        return cls._of(_native.Config.load_default())

    @staticmethod
    def default_path() -> Path | None:
        """`CUBEDOCK_CONFIG`, else `cubedock/config.yaml` in the XDG config folder if it exists."""
        return _native.Config.default_path()

    def to_yaml(self) -> str:
        """Every setting, as a file that loads to the same config."""
        return self._handle.to_yaml()
