//! Standard output and error: whether each is a terminal, how wide, and whether it takes colour.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use terminal_size::terminal_size_of;

use crate::text::{Line, render};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    /// On a terminal, unless `NO_COLOR` or `TERM=dumb` says otherwise.
    pub fn has_colour(self) -> bool {
        let choice =
            if self == Self::Out { AutoStream::choice(&io::stdout()) } else { AutoStream::choice(&io::stderr()) };
        choice != ColorChoice::Never
    }

    /// Whether what was written can be drawn over.
    pub fn is_live(self) -> bool {
        let is_terminal = if self == Self::Out { io::stdout().is_terminal() } else { io::stderr().is_terminal() };
        is_terminal && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
    }

    /// Columns and rows, or `None` off a terminal.
    pub fn size(self) -> Option<(usize, usize)> {
        let size = if self == Self::Out { terminal_size_of(io::stdout()) } else { terminal_size_of(io::stderr()) };
        size.map(|(width, height)| (width.0.into(), height.0.into()))
    }

    pub fn width(self) -> Option<usize> {
        self.size().map(|(width, _)| width)
    }

    /// As [`Stream::write`].
    pub fn print(self, lines: &[Line]) -> Result<bool> {
        self.write(render(lines, self.has_colour()))
    }

    /// Writes the bytes as they are. `false` if the reader has left, as `| head` does once it has what it wanted.
    pub fn write(self, bytes: impl AsRef<[u8]>) -> Result<bool> {
        let to = |stream: &mut dyn Write| stream.write_all(bytes.as_ref()).and_then(|()| stream.flush());
        let outcome = if self == Self::Out { to(&mut io::stdout().lock()) } else { to(&mut io::stderr().lock()) };
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            outcome => outcome.map(|()| true).context("cannot write the output"),
        }
    }
}

/// A remark on standard error. There is nowhere to report that it failed.
pub fn note(line: impl Into<Line>) {
    let _ = Stream::Err.print(&[line.into()]);
}

/// Lines on a terminal that the next drawing replaces.
pub struct Live {
    stream: Stream,
    rows: usize,
}

impl Live {
    pub fn new(stream: Stream) -> Self {
        Self { stream, rows: 0 }
    }

    /// What would wrap or scroll is cut, as it could not be drawn over.
    pub fn draw(&mut self, lines: &[Line]) -> Result<bool> {
        let (width, height) = self.stream.size().unwrap_or((80, 24));
        let lines: Vec<Line> = lines.iter().take(height.max(2) - 1).map(|line| line.clone().cut(width)).collect();
        let erase = if self.rows > 0 { format!("\r\x1b[{}A\x1b[J", self.rows) } else { String::new() };
        self.rows = lines.len();
        self.stream.write(erase + &render(&lines, self.stream.has_colour()))
    }

    pub fn clear(&mut self) -> Result<bool> {
        self.draw(&[])
    }
}
