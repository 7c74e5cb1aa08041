//! Decides which columns hold a body's pose, the force on it, or an IMU.

use super::layout::{Layout, Owner, Place};
use super::title::Meaning;
use crate::diagnostic::{Code, Result};
use crate::telemetry::raw::{BODY_PARTS, BodyGroup, Column, Signal};

impl Layout<'_> {
    /// The columns that one of a body's measurements still lacks, given one `part` of it.
    pub(super) fn lacking(&self, body: &str, part: usize) -> Vec<String> {
        let lacking = BodyGroup::of(part).parts().filter(|&part| {
            let wanted = Meaning::Named(body.to_owned(), Signal::Body(part));
            self.titles.iter().all(|title| title.meaning != wanted)
        });
        lacking
            .map(|part| format!("`{body}.{}`", BODY_PARTS[part]))
            .collect()
    }

    fn is_whole(&self, body: &str, part: usize) -> bool {
        self.lacking(body, part).is_empty()
    }

    pub(super) fn has_pose(&self) -> bool {
        !self.mapping.end_effector_pose_columns.is_empty()
            || self.titles.iter().any(|title| matches!(&title.meaning, Meaning::Named(body, Signal::Body(0)) if self.is_whole(body, 0)))
    }

    pub(super) fn assign_bodies(&mut self, is_mapped: bool) -> Result<()> {
        for group in BodyGroup::ALL {
            let places = self.mapped(self.mapping.columns(group.signal()))?;
            let parts = &BODY_PARTS[group.parts()];
            if !places.len().is_multiple_of(parts.len())
                || group != BodyGroup::Force && places.len() > parts.len()
            {
                let message = format!(
                    "the mapping gives {} values for the {}",
                    places.len(),
                    group.name()
                );
                return self
                    .fault(Code::Shape, message)
                    .remedy(format!("give it {}, in that order", parts.join(", ")))
                    .fail();
            }
            for (place, column) in places
                .iter()
                .zip(Column::of_bodies(group.parts().start, places.len()))
            {
                let body = match &self.titles[place.cell].meaning {
                    Meaning::Named(body, signal) if *signal == column.signal => body.clone(),
                    _ => column.subject,
                };
                self.add(*place, &body, column.signal, true, Owner::Title);
            }
        }
        for (cell, title) in self.titles.clone().iter().enumerate() {
            if let Meaning::Named(body, Signal::Body(part)) = &title.meaning
                && !is_mapped
                && self.is_whole(body, *part)
                && self
                    .channels
                    .iter()
                    .all(|channel| channel.place.cell != cell)
            {
                self.add(
                    Place { cell, item: 0 },
                    body,
                    Signal::Body(*part),
                    false,
                    Owner::Title,
                );
            }
        }
        Ok(())
    }
}
