"""Hatch's build hook: it adds the face networks, which the repository does not hold."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_NETWORKS = "rtavsr/vision/networks"


class FaceNetworksHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)  # hatch loads this file by its path
        from exporters.face_networks import FILES, provide_networks

        # Into the source tree, where an editable install reads them.
        provide_networks(Path(self.root, _NETWORKS))
        build_data["artifacts"] += [f"/{_NETWORKS}/{name}" for name in FILES]
