//! What colours a page gives to things.

/// Whether something is welcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Plain => "plain",
        }
    }
}

/// What a series stands for, which picks its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Measured,
    Untuned,
    Tuned,
    Command,
    /// One of several alike.
    Series(usize),
}

impl Role {
    /// The theme's name for its colour.
    pub fn variable(self) -> String {
        match self {
            Self::Series(index) => format!("series-{}", index % 6),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}
