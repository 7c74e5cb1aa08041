//! One publisher's messages.

use super::group::Group;
use super::roles::SignalQuery;
use crate::telemetry::raw::Signal;

/// One publisher's messages, and the signals in them that are used.
pub(super) struct Stream {
    pub topic: String,
    pub stamp_source: Option<(String, bool)>,
    /// The frame that its messages name.
    pub frame: Option<String>,
    pub wants: Vec<SignalQuery>,
    pub group: Group,
}

impl Stream {
    pub fn columns(&self, signal: Signal) -> &[Vec<f64>] {
        let index = self.wants.iter().position(|want| want.signal == signal);
        index.map_or(&[], |index| &self.group.signals[index])
    }
}
