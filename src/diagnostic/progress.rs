//! How long work tells its caller where it is, and learns that it should stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Diagnostic, Result};

/// Where a run is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Loading,
    /// `done` runs from 0 to 1.
    Fitting {
        done: f64,
    },
    /// Still fitting.
    Stepped(Step),
    Validating,
}

/// The error after one step of a search. A search tries several starts, so it does not always fall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// The joints that are fitted together. Each such set has a search of its own.
    pub joints: Vec<String>,
    /// The error is that on all the training data, and no longer on a sample of short windows.
    pub finishing: bool,
    /// The error is of efforts, N·m or N; otherwise of positions, rad or m.
    pub of_efforts: bool,
    pub rmse: f64,
}

/// Shared by every thread of a run. The default reports to nobody and is never cancelled.
#[derive(Clone, Default)]
pub struct Progress {
    listener: Option<Arc<dyn Fn(Stage) + Send + Sync>>,
    cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// Work stops at its next checkpoint once `cancelled` is set.
    pub fn cancelled_by(cancelled: Arc<AtomicBool>) -> Self {
        Self {
            listener: None,
            cancelled,
        }
    }

    pub fn with_listener(mut self, listener: impl Fn(Stage) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }

    pub fn report(&self, stage: Stage) {
        if let Some(listener) = &self.listener {
            listener(stage);
        }
    }

    /// Fails once the run has been cancelled.
    pub fn checkpoint(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Diagnostic::error(Code::Cancelled, "cancelled; nothing was written").fail();
        }
        Ok(())
    }
}
