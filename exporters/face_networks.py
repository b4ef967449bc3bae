"""MediaPipe's face networks as safetensors. This runs at build time, without rtavsr."""

from pathlib import Path

from exporters.pinned_wheel import PinnedWheel
from exporters.tflite_layers import convert

FOLDER_VARIABLE = "RTAVSR_FACE_MODELS"
LICENCE = "LICENSE.mediapipe"

# Later releases hold no models. The wheel is only read as a zip, so this one serves every platform.
_VERSION = "0.10.21"
_WHEEL = PinnedWheel(
    f"mediapipe-{_VERSION}-cp311-cp311-manylinux_2_28_x86_64.whl",
    "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
    holds="the face networks",
    folder_variable=FOLDER_VARIABLE,
    pip_options=("--platform=manylinux_2_28_x86_64", "--python-version=3.11"),
)
# Each file's source, and the tensors that are its inputs and outputs.
_NETWORKS = {
    "blazeface_short.safetensors": (
        "face_detection/face_detection_short_range.tflite",
        {0: "image"},
        {160: "fine logits", 163: "coarse logits", 166: "fine boxes", 169: "coarse boxes"},
    ),
    "facemesh_lips.safetensors": (
        "face_landmark/face_landmark_with_attention.tflite",
        {0: "image", 199: "crop"},
        {35: "map", 186: "mesh", 684: "lips", 710: "logit"},
    ),
}
FILES = (*_NETWORKS, LICENCE)


def provide_networks(target: Path) -> None:
    _WHEEL.provide(target, FILES, convert_wheel)


def convert_wheel(wheel: Path) -> dict[str, bytes]:
    with _WHEEL.open(wheel) as archive:
        files = {
            name: convert(archive.read(f"mediapipe/modules/{member}"), *ends)
            for name, (member, *ends) in _NETWORKS.items()
        }
        return files | {LICENCE: archive.read(f"mediapipe-{_VERSION}.dist-info/LICENSE")}
