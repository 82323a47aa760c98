//! Remembers how much of a log has been printed, so that it can go on from any copy of it.

/// Enough to hold the time with which Ray begins a log.
const OPENING: usize = 256;
/// More than a status keeps of a log.
const ENDING: usize = 32 << 10;

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    length: usize,
    opening: Vec<u8>,
    ending: Vec<u8>,
}

impl Transcript {
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn is_in_mid_line(&self) -> bool {
        self.ending.last().is_some_and(|byte| *byte != b'\n')
    }

    /// Takes a piece that lies `offset` bytes into the log, and returns the part of it that is new.
    pub fn take<'a>(&mut self, offset: usize, piece: &'a [u8]) -> &'a [u8] {
        let new = piece.get(self.length.saturating_sub(offset)..).unwrap_or_default();
        self.length += new.len();
        self.opening.extend(new.iter().take(OPENING - self.opening.len()));
        self.ending.extend_from_slice(new);
        if self.ending.len() > 2 * ENDING {
            self.ending.drain(..self.ending.len() - ENDING);
        }
        new
    }

    /// What follows the printed part, in a copy that holds the whole log after a preamble, or only its end. `None` if
    /// the two do not meet.
    pub fn rest_in<'a>(&self, copy: &'a [u8]) -> Option<&'a [u8]> {
        if self.length == 0 {
            return Some(copy);
        }
        let start = copy.windows(self.opening.len()).position(|window| window == self.opening);
        let seam = start.and_then(|start| copy.split_at_checked(start + self.length));
        if let Some((_, rest)) = seam.filter(|(printed, _)| printed.ends_with(&self.ending)) {
            return Some(rest);
        }
        if self.ending.trim_ascii_end().ends_with(copy.trim_ascii_end()) {
            return Some(&[]);
        }
        // Less than a line in common proves nothing.
        let first_line = copy.iter().position(|byte| *byte == b'\n')?.max(1) + 1;
        let overlap =
            (first_line..=copy.len().min(self.ending.len())).rfind(|it| self.ending.ends_with(&copy[..*it]))?;
        Some(&copy[overlap..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_that_break_anywhere_print_each_byte_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let log = "same line é\n".repeat(8000).into_bytes();
        let (mut transcript, mut printed) = (Transcript::default(), Vec::new());
        for length in (0..30).map(|_| random.usize(..log.len())).collect::<Vec<_>>().into_iter().chain([log.len()]) {
            let size = random.usize(1..5000);
            for (index, piece) in log[..length].chunks(size).enumerate() {
                printed.extend_from_slice(transcript.take(index * size, piece));
            }
        }
        assert!(printed == log);
    }

    #[test]
    fn a_kept_copy_goes_on_where_the_stream_broke_off() {
        for (printed, copy, rest) in [
            ("", "a\nb\n", Some("a\nb\n")),
            ("start\nx\nx\n", "submitted\nstart\nx\nx\nx\nend\n", Some("x\nend\n")),
            ("a\nb\nc", "b\ncd\ne\n", Some("d\ne\n")),
            ("a\nb\nc\n\n", "b\nc\n", Some("")),
            ("a\nb\n", "y\nz\n", None),
        ] {
            let mut transcript = Transcript::default();
            transcript.take(0, printed.as_bytes());
            assert_eq!(transcript.rest_in(copy.as_bytes()), rest.map(str::as_bytes), "{printed:?} in {copy:?}");
        }
    }
}
