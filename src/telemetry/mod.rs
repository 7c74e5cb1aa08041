//! Files of recorded motion to [`Recording`]s.

mod recording;

pub use recording::{Channels, Recording};
