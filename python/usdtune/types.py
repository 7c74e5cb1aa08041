"""The shapes of results. They are plain dictionaries, and later versions may add keys."""

from __future__ import annotations

from typing import Any, TypedDict


class _Finding(TypedDict):
    code: str
    severity: str
    message: str


class Finding(_Finding, total=False):
    """An `error`, a `warning` or a `note`, with its place and its remedy where it has them."""

    file: str
    line: int
    column: int
    prim: str
    remedy: str


class Prospect(TypedDict):
    """What the data can tell of one parameter."""

    name: str
    prim: str
    param_type: str
    verdict: str
    plausible_range: list[float] | None
    caveats: list[str]
    confounded_with: list[str]
    advice: str | None


class Parameter(Prospect):
    """One parameter's result, in `unit`."""

    unit: str
    initial: float | None
    final: float | None
    interval_95: list[float] | None
    bounds: list[float] | None
    at_bound: bool


class Change(TypedDict):
    """One signal's RMSE before and after, in SI units; `None` where the replay diverged."""

    untuned: float | None
    tuned: float | None
    percent_improvement: float | None
    status: str


class Comparison(TypedDict):
    """The asset against the tuned layer. The keys of `overall` are signals, such as `position`."""

    holdout: bool
    source: str
    primary: str
    overall: dict[str, Change]
    joints: list[dict[str, Any]]
    recordings: list[dict[str, Any]]


class _ModelTerm(TypedDict):
    term: str
    included: bool
    written: bool
    gain: float


class ModelTerm(_ModelTerm, total=False):
    """A candidate term, the share of the error that it removes, and what kept it out."""

    obstacle: str


class Disturbance(TypedDict):
    """A stretch, in the recording's seconds, in which something outside the model acted."""

    recording: str
    start: float
    end: float
    joints: list[str]
    holdout: bool


class NextStep(TypedDict):
    """A shell command whose paths start from the run's folder."""

    why: str
    command: str


class _Judged(TypedDict):
    schema_version: int
    stage: str
    robot: str
    engine: str
    timestep: float
    model: list[ModelTerm]
    telemetry: list[dict[str, Any]]
    findings: list[Finding]


class Report(_Judged):
    """A run's `report.json`. Its paths start from the run's folder."""

    tool_version: str
    accepted: bool
    objections: list[str]
    next_steps: list[NextStep]
    parameters: list[Parameter]
    validation_comparison: Comparison
    with_recording_terms: dict[str, Change] | None
    disturbances: list[Disturbance]
    without_disturbances: dict[str, Change] | None
    training_rmse: float | None
    also: list[dict[str, Any]]
    pins: dict[str, Any]
    searches: list[dict[str, Any]]


class CheckReport(_Judged):
    """Whether the data can tell the selected parameters."""

    ok: bool
    parameters: list[Prospect]


class FileChange(TypedDict):
    """A file's SHA-256 on either side; `None` where it does not exist."""

    path: str
    before: str | None
    after: str | None


class Written(TypedDict):
    """What an apply or a rollback changed or, in a dry run, would change."""

    schema_version: int
    dry_run: bool
    files: list[FileChange]
    patch: str
