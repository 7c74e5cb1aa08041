//! What searches write down between rounds, so that an interrupted fit can go on.
//!
//! A fit is deterministic, so a resumed one starts the same searches in the same order, and each
//! finds its slot with the last round that it began.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type SearchStates = BTreeMap<String, Value>;

/// The states of all of a fit's problems.
pub struct Checkpoint<'a> {
    states: Mutex<SearchStates>,
    /// Told of every change, so that it can store them now and then.
    changed: &'a (dyn Fn(&SearchStates) + Sync),
}

impl<'a> Checkpoint<'a> {
    pub fn new(states: SearchStates, changed: &'a (dyn Fn(&SearchStates) + Sync)) -> Self {
        Self {
            states: Mutex::new(states),
            changed,
        }
    }

    pub fn states(&self) -> MutexGuard<'_, SearchStates> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One problem's share of a checkpoint. The default keeps nothing.
#[derive(Clone, Default)]
pub struct CheckpointCursor<'a> {
    checkpoint: Option<&'a Checkpoint<'a>>,
    problem: usize,
    used: Arc<AtomicUsize>,
}

pub struct CheckpointSlot<'a> {
    checkpoint: Option<&'a Checkpoint<'a>>,
    name: String,
}

impl<'a> CheckpointCursor<'a> {
    pub fn new(checkpoint: Option<&'a Checkpoint<'a>>, problem: usize) -> Self {
        Self {
            checkpoint,
            problem,
            used: Arc::default(),
        }
    }

    pub fn next_slot(&self) -> CheckpointSlot<'a> {
        CheckpointSlot {
            checkpoint: self.checkpoint,
            name: format!(
                "{}.{}",
                self.problem,
                self.used.fetch_add(1, Ordering::Relaxed)
            ),
        }
    }
}

impl CheckpointSlot<'_> {
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.checkpoint?.states().get(&self.name)?).ok()
    }

    pub fn write(&self, state: &impl Serialize) {
        if let Some(checkpoint) = self.checkpoint {
            let mut states = checkpoint.states();
            states.insert(self.name.clone(), serde_json::json!(state));
            (checkpoint.changed)(&states);
        }
    }
}
