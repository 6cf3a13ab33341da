"""YAML files of settings, read into typed records."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from fruitzoo.errors import FruitzooError

T = TypeVar("T")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise FruitzooError(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from error
    if not isinstance(settings, dict):
        raise FruitzooError(f"{path} is not a YAML mapping of settings.")
    return settings


def read_config(path: Path, kind: type[T], changes: Mapping[str, Any] | None = None) -> T:
    """`changes` replace the file's values. Their keys are dotted, such as "data.path"."""
    settings = read_yaml(path)
    for key, value in (changes or {}).items():
        *sections, last = key.split(".")
        section = settings
        for name in sections:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[last] = value
    try:
        return msgspec.convert(settings, kind, strict=False)
    except msgspec.ValidationError as error:
        raise FruitzooError(f"{path}: {error}. Correct the file, or give the setting as an option.") from None
