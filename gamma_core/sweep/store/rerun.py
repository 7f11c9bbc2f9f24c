"""The config that a results folder keeps, so that it can be made again."""

import os
from pathlib import Path

import yaml

from gamma_core.files import write_text
from gamma_core.fingerprint import file_digest
from gamma_core.sweep.config.plugins import is_file
from gamma_core.sweep.config.sources import CONFIG_SUFFIXES, Source
from gamma_core.sweep.store.folder import Folder, read_json, write_json
from gamma_core.sweep.store.index import free_name

_HEADING = "# This config made these results. Its paths are relative to it. To run it again:\n"


def keep_config(folder: Folder, source: Source, sweeps: list[str]) -> None:
    """Write `config.yaml` or, if that is another config's or has been edited, a name beside it."""
    if source.home == folder.root and source.paths[0].suffix.lower() in CONFIG_SUFFIXES:
        return
    kept = read_json(folder.configs_record)
    replaceable = [
        name
        for name, (theirs, checksum) in kept.items()
        if set(theirs) & set(sweeps) and file_digest(folder.root / f"{name}.yaml") == checksum
    ]
    present = [file.stem for file in folder.root.glob("*.yaml")]
    name = replaceable[0] if replaceable else free_name("config", source.paths[0], present)
    path = folder.root / f"{Path(name).name}.yaml"
    text = f"{_HEADING}#   gamma-sweep run {path.name} --out .\n{_as_yaml(source, folder.root)}"
    if not replaceable or path.read_text("utf-8") != text:
        write_text(path, text)
        write_json(folder.configs_record, kept | {name: (sweeps, file_digest(path))})


def _as_yaml(source: Source, root: Path) -> str:
    """Without the `cluster` section, which changes no result and names its owner's machines."""
    config = source.config
    plain = config.model_dump(mode="json", exclude={"cluster"}, exclude_defaults=True)
    for name, spec in config.datasets.items():
        if spec.paths:
            plain["datasets"][name]["path"] = [os.path.relpath(path, root) for path in spec.paths]
    if config.plugins:
        plain["plugins"] = [_as_seen_from(root, plugin, source.home) for plugin in config.plugins]
    return yaml.safe_dump(plain, allow_unicode=True, sort_keys=False, default_flow_style=None)


def _as_seen_from(root: Path, plugin: str, home: Path) -> str:
    """A module beside the first config would not be found from here, so it is named as a file."""
    file = Path(plugin) if is_file(plugin) else home / f"{plugin}.py"
    return os.path.relpath(file, root) if file.exists() else plugin
