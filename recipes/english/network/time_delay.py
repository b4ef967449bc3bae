"""The voice's large network in PyTorch, which only the rebuilding of the bundled model needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rtavsr.model.projection import NORM_FLOOR, Blocks, LipInput, Projection, Side
from rtavsr.model.topology import OTHER_SPEECH

WIDTH, NARROW, FEATURES = 320, 96, 48
DILATIONS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 4)
# The side's units; every how many blocks it is added, and how often; its gain, as the blocks' sum
# grows far larger than a new layer's output.
SIDE_UNITS, SIDE_EVERY, SIDE_TIMES, SIDE_GAIN = 96, 6, 3, 3.0
PULL = 0.004  # of the features towards their state's mean, so that Gaussians can describe them
MUON_RATE, ADAM_RATE, MOMENTUM, DECAY = 0.014, 0.003, 0.9, 0.02
# Without instructions for it, bfloat16 is slower than float32.
FAST_HALVES = torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported()
PRECISION = torch.bfloat16 if FAST_HALVES else torch.float32


class TimeDelayNetwork(nn.Module):
    """A `Projection` with blocks, and with a side input if it has `lips`."""

    centre: Tensor
    spread: Tensor

    def __init__(
        self, inputs: np.ndarray, dilations: Sequence[int], lips: LipInput | None = None
    ) -> None:
        """`inputs` is a sample [frames, inputs] of the sound, to standardise by."""
        super().__init__()
        self._dilations, self._lips, count = dilations, lips, len(dilations)
        self.register_buffer("centre", torch.tensor(inputs.mean(axis=0)))
        self.register_buffer("spread", torch.tensor(inputs.std(axis=0)))
        self.first, self.last = nn.Linear(inputs.shape[1], WIDTH), nn.Linear(WIDTH, FEATURES)
        self.squeeze = nn.Parameter(torch.randn(count, WIDTH, 2 * NARROW) * (2 * WIDTH) ** -0.5)
        self.expand = nn.Parameter(torch.randn(count, 2 * NARROW, WIDTH) * (8 * NARROW) ** -0.5)
        self.biases = nn.Parameter(torch.zeros(count, WIDTH))
        self.matrices = [self.squeeze, self.expand, self.first.weight]
        self._entries = range(0, count if lips else 0, SIDE_EVERY)[:SIDE_TIMES]
        if lips:
            self.side_hidden = nn.Parameter(torch.randn(lips.size, SIDE_UNITS) * lips.size**-0.5)
            self.side_weights = nn.Parameter(torch.zeros(len(self._entries), SIDE_UNITS, WIDTH))
            self.matrices += [self.side_hidden, self.side_weights]

    def trunk(self, inputs: Tensor, dropout: Tensor | None = None) -> Tensor:
        """[frames, spans, the sound's inputs and then the side's] to [frames * spans, WIDTH].

        `dropout` is [blocks, spans, 2 * NARROW]: gains that hold for a whole span.
        """
        sound, side = inputs.flatten(0, 1).tensor_split([len(self.centre)], dim=1)
        standard = ((sound - self.centre) / self.spread).to(PRECISION)
        first = (each.to(PRECISION) for each in self.first.parameters())
        values, entries = functional.linear(standard, *first).relu(), {}
        if self._lips:
            hidden = (side.to(PRECISION) @ self.side_hidden.to(PRECISION)).relu()
            matrices = (SIDE_GAIN * self.side_weights).to(PRECISION)
            entries = dict(zip(self._entries, matrices, strict=True))
        parts = (each.to(PRECISION) for each in (self.squeeze, self.expand, self.biases))
        for n, (dilation, *weights) in enumerate(zip(self._dilations, *parts, strict=True)):
            if n in entries:
                values = torch.addmm(values, hidden, entries[n])
            gains = None if dropout is None else dropout[n].to(PRECISION)
            values = Block.apply(values, *weights, dilation * inputs.shape[1], gains)
        return (values * _norm_scale(values)).relu()

    def features(self, trunk: Tensor) -> Tensor:
        return (trunk @ self.last.weight.T.to(PRECISION)).float() + self.last.bias

    def projection(self, offsets: np.ndarray) -> Projection:
        first, side = self.first.weight.T / self.spread[:, None], None
        squeeze = torch.cat(self.squeeze.chunk(2, dim=-1), dim=1)
        blocks = arrays([squeeze.flatten(0, 1), self.expand.flatten(0, 1), self.biases])
        if self._lips:
            hidden, weights = arrays(
                [self.side_hidden, SIDE_GAIN * self.side_weights.flatten(0, 1)]
            )
            side = Side(self._lips, hidden, np.array(self._entries), weights)
        return Projection(
            offsets,
            arrays([first, self.last.weight.T]),
            arrays([self.first.bias - (self.centre[:, None] * first).sum(dim=0), self.last.bias]),
            Blocks(np.array(self._dilations), *blocks),
            side,
        )

    @torch.no_grad()
    def start_from(self, projection: Projection) -> None:
        """The inverse of `projection`. Any further blocks lie between its own, and add little."""
        assert projection.blocks
        first, last = map(torch.tensor, projection.weights)
        squeeze = torch.tensor(projection.blocks.squeeze[:]).view(-1, 2 * WIDTH, NARROW)
        own = slice(None, None, len(self.squeeze) // len(squeeze))
        self.first.weight.copy_(first.T * self.spread)
        self.first.bias.copy_(torch.tensor(projection.biases[0]) + self.centre @ first)
        self.squeeze[own] = torch.cat(squeeze.chunk(2, dim=1), dim=-1)
        self.expand.mul_(1e-3)  # at zero, the ReLU would pass no gradient
        self.expand[own] = torch.tensor(projection.blocks.expand[:]).view(-1, 2 * NARROW, WIDTH)
        self.biases[own] = torch.tensor(projection.blocks.biases)
        self.last.weight.copy_(last.T)
        self.last.bias.copy_(torch.tensor(projection.biases[1]))
        if self._lips and (side := projection.side):
            self.side_hidden.copy_(torch.tensor(side.hidden))
            self.side_weights.copy_(
                torch.tensor(side.weights / SIDE_GAIN).view_as(self.side_weights)
            )


class FrameNetwork(TimeDelayNetwork):
    """The network under one Gaussian of unit variance for each state."""

    log_priors: Tensor

    def __init__(self, inputs: np.ndarray, states: int) -> None:
        super().__init__(inputs, DILATIONS)
        self.register_buffer("log_priors", torch.zeros(states))
        self.means = nn.Parameter(torch.randn(states, FEATURES) * 0.3)

    def logits(self, features: Tensor) -> Tensor:
        """Each state's log posterior, up to a constant for each frame."""
        constants = self.log_priors - 0.5 * self.means.square().sum(dim=1)
        return torch.addmm(constants, features, self.means.T)

    def learn(self, inputs: Tensor, states: np.ndarray) -> float:
        """Find the gradients, for [frames, spans] `states`. Frames of OTHER_SPEECH do not count."""
        known = np.flatnonzero(states != OTHER_SPEECH)
        features, own = self.features(self.trunk(inputs))[known], torch.tensor(states.flat[known])
        distance = (features - self.means.detach()[own]).square().sum() / 2
        pieces = zip(features.split(256), own.split(256), strict=True)  # that fit the cache
        losses = (functional.cross_entropy(self.logits(x), y, reduction="sum") for x, y in pieces)
        loss = sum(losses, PULL * distance) / len(known)
        loss.backward()
        return loss.item()

    def split_states(self, parents: np.ndarray) -> None:
        """New states, each starting as the old one that `parents` names."""
        self.means = nn.Parameter(self.means.detach()[parents])
        self.log_priors = self.log_priors[parents]


class Block(torch.autograd.Function):
    """One of `model.projection.Blocks`. Its own backward pass takes a third less time."""

    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        squeeze: Tensor,
        expand: Tensor,
        bias: Tensor,
        lag: int,
        gains: Tensor | None,
    ) -> Tensor:
        scale = _norm_scale(x)
        factors = scale if gains is None else (scale.view(-1, len(gains), 1) * gains).flatten(0, 1)
        taps = (x @ squeeze).mul_(factors)  # [rows, the earlier frame's part and this one's]
        both = torch.empty_like(taps)
        both[:, NARROW:] = taps[:, NARROW:]
        both[lag:, NARROW:] += taps[:-lag, :NARROW]
        both[:lag, :NARROW], both[lag:, :NARROW] = 0, both[:-lag, NARROW:]
        added = torch.addmm(bias, both, expand).relu_()
        context.lag, context.factors = lag, factors
        context.save_for_backward(x, squeeze, expand, scale, taps, both, added)
        return x + added

    @staticmethod
    def backward(context: Any, error: Tensor) -> tuple[Tensor | None, ...]:
        (x, squeeze, expand, scale, taps, both, added), lag = context.saved_tensors, context.lag
        of_added = torch.ops.aten.threshold_backward(error, added, 0)
        of_taps = of_added @ expand.T
        of_taps[:-lag, NARROW:] += of_taps[lag:, :NARROW]
        of_taps[-lag:, :NARROW], of_taps[:-lag, :NARROW] = 0, of_taps[lag:, NARROW:]
        along_x = (of_taps * taps).sum(dim=1, keepdim=True) * scale.square() / -WIDTH
        of_taps *= context.factors
        of_x = torch.addmm(error, of_taps, squeeze.T).addcmul_(x, along_x)
        return of_x, x.T @ of_taps, both.T @ of_added, of_added.sum(dim=0), None, None


class Muon:
    """Orthogonalised momentum (Jordan and others, 2024) for the blocks, and AdamW for the rest.

    PyTorch's own takes one matrix at a time, which costs several times as much on a CPU.
    """

    def __init__(self, network: TimeDelayNetwork) -> None:
        self._matrices = network.matrices
        self.momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        rest = [p for p in network.parameters() if not any(p is m for m in self._matrices)]
        self.adam = torch.optim.AdamW(rest, betas=(MOMENTUM, 0.98), weight_decay=0.0)

    @torch.no_grad()
    def step(self, pace: float) -> None:
        for matrix, momentum in zip(self._matrices, self.momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM))
            matrix.mul_(1 - pace * MUON_RATE * DECAY).sub_(direction, alpha=pace * MUON_RATE)
            matrix.grad = None
        self.adam.param_groups[0]["lr"] = pace * ADAM_RATE
        self.adam.step()
        self.adam.zero_grad()


def _orthogonalised(matrices: Tensor) -> Tensor:
    """By five steps of a Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonalised(matrices.mT).mT
    x = (matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-12)).to(PRECISION).contiguous()
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x.float()


def _norm_scale(values: Tensor) -> Tensor:
    squares = torch.linalg.vector_norm(values, dim=1, keepdim=True).square().float()
    return (squares / WIDTH + NORM_FLOOR).rsqrt().to(values.dtype)


def arrays(tensors: Sequence[Tensor]) -> tuple[np.ndarray, ...]:
    return tuple(np.ascontiguousarray(tensor.detach().cpu().numpy()).copy() for tensor in tensors)
