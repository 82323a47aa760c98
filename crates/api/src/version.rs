//! Ray versions, as users write them in `rayVersion`.

use std::fmt;

/// A Ray release. A pre-release compares equal to the release that it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RayVersion {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
}

impl RayVersion {
    pub const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self { major, minor, patch }
    }

    /// Reads two or more numbers and ignores what follows: `2.52`, `v2.52.1`, `2.52.0-py312`, `3.0.0.dev0`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_ascii_start();
        let text = text.strip_prefix('v').unwrap_or(text);
        let dotted = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut numbers = dotted.split('.').take_while(|number| !number.is_empty());
        let major = numbers.next().filter(|major| *major == "0" || !major.starts_with('0'))?;
        let minor = numbers.next()?;
        let patch = numbers.next().unwrap_or("0");
        Some(Self::new(major.parse().ok()?, minor.parse().ok()?, patch.parse().ok()?))
    }
}

impl fmt::Display for RayVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
