"""Seeded command trajectories. Each has a row per sample and a column per joint, within ±1."""

from collections.abc import Sequence

import numpy as np

from reference.recording import Array, Recording


def sample_times(seconds: float, rate: float) -> Array:
    return np.arange(round(seconds * rate) + 1) / rate


def multisine(time: Array, joints: int, frequencies: Sequence[float], seed: int) -> Array:
    """Fades in from zero. Faster tones are smaller, and no two joints share one."""
    random = np.random.default_rng(seed)
    tones = np.outer(frequencies, np.ones(joints))
    tones *= random.uniform(0.85, 1.15, tones.shape)
    phases = random.uniform(0, 2 * np.pi, tones.shape)
    elapsed = (time - time[0])[:, None]
    waves = np.sin(2 * np.pi * tones * elapsed[:, None] + phases) / tones
    fade = np.sin(np.pi / 2 * np.minimum(elapsed, 1)) ** 2
    motion = fade * waves.sum(axis=1)
    return np.array(motion / np.abs(motion).max(axis=0))


def jumps(time: Array, joints: int, hold: float, seed: int) -> Array:
    """Changes sign every `hold` seconds, by enough to saturate an actuator."""
    random = np.random.default_rng(seed)
    stage = ((time - time[0]) / hold).astype(int)
    sizes = random.uniform(0.6, 1, (stage[-1] + 1, joints)) * random.choice([-1, 1], joints)
    return np.array(sizes[stage] * (-1) ** stage[:, None])


def from_rest(joints: Sequence[str], time: Array, start: Array, command: Array) -> Recording:
    """Commands to replay. Every row repeats the start, so the result gives no answer away."""
    position = np.tile(start, (len(time), 1))
    absent = np.full_like(position, np.nan)
    return Recording(tuple(joints), time, position, np.zeros_like(position), absent, command)
