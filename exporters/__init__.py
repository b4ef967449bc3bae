"""Checkpoints to `.rtav`, and the face networks to ONNX."""
