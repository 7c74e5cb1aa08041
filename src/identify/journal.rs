//! What searches write down between rounds, so that an interrupted fit can go on.
//!
//! A fit is deterministic, so a resumed one starts the same searches in the same order, and each
//! finds its page with the last round that it began.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type Pages = BTreeMap<String, Value>;

/// The pages of all of a fit's problems.
pub struct Checkpoint<'a> {
    pages: Mutex<Pages>,
    /// Told of every change, so that it can store them now and then.
    changed: &'a (dyn Fn(&Pages) + Sync),
}

impl<'a> Checkpoint<'a> {
    pub fn new(pages: Pages, changed: &'a (dyn Fn(&Pages) + Sync)) -> Self {
        Self {
            pages: Mutex::new(pages),
            changed,
        }
    }

    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One problem's share of a checkpoint. The default keeps nothing.
#[derive(Clone, Default)]
pub struct Journal<'a> {
    checkpoint: Option<&'a Checkpoint<'a>>,
    problem: usize,
    used: Arc<AtomicUsize>,
}

pub struct Page<'a> {
    checkpoint: Option<&'a Checkpoint<'a>>,
    name: String,
}

impl<'a> Journal<'a> {
    pub fn new(checkpoint: Option<&'a Checkpoint<'a>>, problem: usize) -> Self {
        Self {
            checkpoint,
            problem,
            used: Arc::default(),
        }
    }

    pub fn next_page(&self) -> Page<'a> {
        Page {
            checkpoint: self.checkpoint,
            name: format!(
                "{}.{}",
                self.problem,
                self.used.fetch_add(1, Ordering::Relaxed)
            ),
        }
    }
}

impl Page<'_> {
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.checkpoint?.pages().get(&self.name)?).ok()
    }

    pub fn write(&self, state: &impl Serialize) {
        if let Some(checkpoint) = self.checkpoint {
            let mut pages = checkpoint.pages();
            pages.insert(self.name.clone(), serde_json::json!(state));
            (checkpoint.changed)(&pages);
        }
    }
}
