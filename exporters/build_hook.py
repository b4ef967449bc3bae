"""Hatch's build hook: it adds the face networks and the dictionary, which are others' work."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BorrowedDataHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)  # hatch loads this file by its path
        from exporters import cmu_dictionary, face_networks

        for folder, provide, names in (
            ("rtavsr/vision/networks", face_networks.provide_networks, face_networks.FILES),
            ("rtavsr/data/dictionary", cmu_dictionary.provide_dictionary, cmu_dictionary.FILES),
        ):
            # Into the source tree, where an editable install reads them.
            provide(Path(self.root, folder))
            build_data["artifacts"] += [f"/{folder}/{name}" for name in names]
