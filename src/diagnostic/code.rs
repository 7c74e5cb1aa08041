//! The kinds of finding.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{EnumString, IntoStaticStr};

/// A kind of finding. Users' programs and settings know it by its name in kebab-case, so a variant
/// is never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    ActuatorReplaced,
    Alignment,
    Also,
    AmbiguousColumns,
    AmbiguousSource,
    AmbiguousTopics,
    AnimatedValue,
    ArticulationRoot,
    AssumedLayout,
    Assumption,
    Backlash,
    BadActuatorTarget,
    BadDriveAxis,
    BadJointBody,
    BadMimic,
    BagMetadata,
    BaseHeld,
    BaseMotion,
    BatchSummary,
    BelowInstance,
    BeyondLimits,
    BinaryLayer,
    BodyNames,
    CalibrationFile,
    Cancelled,
    CannotWrite,
    Checkpoint,
    ChunkManifest,
    Chunks,
    Clock,
    ClockRate,
    ClosedLoop,
    CollectionManifest,
    CommandColumns,
    CommandKind,
    CommandLag,
    CommandMatchesPosition,
    CommandsAfterSamples,
    CommandsEndEarly,
    ConflictingPublishers,
    ConflictingRuns,
    Contact,
    ContactGeometry,
    ContactPriority,
    ControlMode,
    Csv,
    Damaged,
    DatasetDescription,
    DeadChannel,
    Decode,
    Demo,
    DetachedBody,
    Disturbance,
    Diverged,
    DroppedSamples,
    DuplicateColumn,
    EditedSinceApply,
    EffortCommands,
    EffortsUnused,
    Episodes,
    Excitation,
    Excite,
    FileName,
    ForceWithoutTouch,
    ForcesUnused,
    ForeignHost,
    ForeignOrigin,
    FormsDisagree,
    FramesDisagree,
    FreeSwing,
    FrictionCone,
    GainScale,
    Gains,
    GainsChanged,
    GainsNotForced,
    Gaps,
    Git,
    Gravity,
    HoldoutIsTraining,
    IdleBinding,
    IgnoredByEngine,
    ImpossibleInertia,
    InertiaRepaired,
    InsideSurface,
    Interrupted,
    InvalidValue,
    Io,
    IsaacRunSpec,
    JobRecord,
    JointNames,
    JointOrder,
    JointsHeld,
    Journal,
    LateCommands,
    LegacyFriction,
    LfsPointer,
    LikelyEffortScale,
    LikelyOffset,
    LikelySign,
    LikelyUnit,
    LimitKept,
    LimitLoosened,
    LintSettings,
    LittleMotion,
    LowRate,
    Mapping,
    Masked,
    MessageDefinition,
    Mismatch,
    MissingColumn,
    MissingEpisode,
    MissingField,
    MissingInertia,
    MissingLayer,
    MissingMass,
    MissingSchema,
    MissingShard,
    MissingTopic,
    MissingUnits,
    ModelLacksSomething,
    NeuralController,
    NewtonVersion,
    NoCollider,
    NoCommands,
    NoEffect,
    NoEffortLimit,
    NoEfforts,
    NoGains,
    NoHoldout,
    NoInput,
    NoJob,
    NoJoints,
    NoPositions,
    NoProp,
    NoRecording,
    NoRobot,
    NoRoots,
    NoRoute,
    NoRunSpecs,
    NoSignal,
    NoSpeedLimit,
    NoSurface,
    NonFinite,
    NotALayer,
    NotARun,
    NotAccepted,
    NotAtRest,
    NotChecked,
    NotPortable,
    NotSimulated,
    NotWritten,
    NothingToCompare,
    NothingToRollBack,
    OmittedTerm,
    OneDirection,
    OnlyTied,
    Optimizer,
    Orientation,
    OtherStage,
    OutputExists,
    OutputIsInput,
    OutsideRoots,
    Overfitting,
    OverrideInInstance,
    Payload,
    Phases,
    PoorTransfer,
    Port,
    Pose,
    PositionLeap,
    PositionsAsCommands,
    ProbeRecipe,
    Promoted,
    QueueFull,
    Randomize,
    Recipe,
    RecordedGains,
    RecordingTerm,
    Recovered,
    Redrawn,
    RemoteLayer,
    RepeatedTime,
    Report,
    ReportDrift,
    Request,
    Residuals,
    ReversedJoint,
    Root,
    RunSpec,
    SampleCount,
    Selection,
    Serve,
    Shape,
    Shard,
    Shards,
    SharedLayer,
    SharedMaterial,
    SharedSpec,
    Simulation,
    SignalsUnused,
    SlidesLeftOut,
    SparseCommands,
    StalePhases,
    StalePin,
    SwingsFreely,
    SyntheticTime,
    Threads,
    TimeOrder,
    TimeUnit,
    TimestampJitter,
    Token,
    TooLarge,
    TooManySteps,
    TooWide,
    Topics,
    Truncated,
    TwoOwners,
    Unchanged,
    Unfinished,
    UnfinishedBatch,
    Unit,
    Units,
    UnknownBody,
    UnknownJoint,
    UnknownLayer,
    UnknownVariant,
    UnlistedFile,
    UnreachableTarget,
    UnreadableLayer,
    UnsafeTrajectory,
    UnsignedEffort,
    UnstableActuator,
    UnstableDrive,
    Unsupported,
    UnsupportedContact,
    UnsupportedFormat,
    UnusedColumns,
    UnusedSignals,
    UnusedTopics,
    Unwrapped,
    Usage,
    UsdCycle,
    UsdDamaged,
    UsdSyntax,
    UsdTooLarge,
    VariantSelection,
    VelocityLags,
    WeakExcitation,
    WhichRobot,
    ZeroEffortLimit,
    ZeroGains,
    /// Read from a file that another release wrote.
    #[strum(disabled)]
    Foreign(&'static str),
}

impl Code {
    pub fn named(name: &str) -> Self {
        // Leaking these few bytes lets every code be `Copy`.
        name.parse()
            .unwrap_or_else(|_| Self::Foreign(name.to_owned().leak()))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Foreign(name) => name,
            known => known.into(),
        }
    }

    /// Its name within a sentence, as in "run spec".
    pub fn words(self) -> String {
        self.as_str().replace('-', " ")
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|name| Self::named(&name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_codes_survive_whether_this_release_knows_them_or_not() {
        let stored = r#"["not-a-layer","from-another-release"]"#;
        let codes: Vec<Code> = serde_json::from_str(stored).unwrap();
        assert_eq!(codes[0], Code::NotALayer);
        assert_eq!(serde_json::to_string(&codes).unwrap(), stored);
    }
}
