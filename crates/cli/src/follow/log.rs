//! Prints one driver's log on standard output, each byte once, whichever way it can be had.

use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use rayward_core::history::Run;
use rayward_core::ray::RayError;
use rayward_history::{History, NoStore, StoredLog};
use rayward_ray::LogStream;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::kept::Kept;
use super::transcript::Transcript;
use crate::dashboard::Dashboard;
use crate::snapshot::Item;
use crate::terminal::{Stream, note};
use crate::{Client, Tone, past};

/// Each connection fetches the log from its start, so a long one is asked for less often.
const BYTES_PER_SECOND: usize = 2 << 20;

/// Standard output has been closed, as by `| head`.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ReaderLeft;

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    /// Of what is there at the first reading, only this many lines are printed.
    tail: Option<usize>,
    /// And how far it has come.
    stream: Option<(LogStream, usize)>,
    next_try: Option<Instant>,
    /// How far the history has been read. Its gaps make that differ from what is printed.
    stored: Option<u64>,
    pub is_complete: bool,
}

impl Log {
    pub fn new(tail: Option<usize>) -> Self {
        Self { tail, ..Self::default() }
    }

    pub fn has_begun(&self) -> bool {
        self.transcript.length() > 0
    }

    /// Prints all that Ray has now. The inner error is Ray's, and leaves the log fit to go on. If the log is not
    /// followed, its place in the whole does not matter, so Ray need only send the tail.
    pub async fn read(&mut self, ray: &Dashboard, id: &str, is_followed: bool) -> Result<Result<(), RayError>> {
        let lines = self.tail.filter(|_| !is_followed);
        let mut reader = match ray.ray.read_log(&ray.endpoint, id, lines).await {
            Ok(reader) => reader,
            Err(error) => return Ok(Err(error)),
        };
        let (mut offset, mut held) = (0, Vec::new());
        let outcome = loop {
            let piece = match reader.next().await {
                Ok(Some(piece)) => piece,
                end => break end.map(drop),
            };
            let new = self.transcript.take(offset, &piece);
            offset += piece.len();
            match self.tail {
                Some(lines) => {
                    held.extend_from_slice(new);
                    held.drain(..held.len() - last_lines(&held, lines).len());
                }
                None => print(new)?,
            }
        };
        match (self.tail, &outcome) {
            (Some(_), Err(_)) => self.transcript = Transcript::default(),
            _ => (self.tail, ()) = (None, print(&held)?),
        }
        Ok(outcome)
    }

    /// Prints what comes until the deadline. Where a WebSocket cannot be had, the log is polled.
    pub async fn follow(&mut self, dashboard: &Dashboard, id: &str, deadline: Instant) -> Result<()> {
        if self.stream.is_none() && self.next_try.is_none_or(|time| time <= Instant::now()) {
            if self.next_try.is_some() || self.tail.is_some() {
                // A failure is made up for by the next reading.
                let _ = self.read(dashboard, id, true).await?;
            }
            if self.tail.is_none() {
                self.stream = dashboard.ray.stream_log(&dashboard.endpoint, id).await.ok().map(|stream| (stream, 0));
            }
            self.next_try =
                Some(Instant::now() + Duration::from_secs((self.transcript.length() / BYTES_PER_SECOND) as u64));
        }
        while let Some((stream, offset)) = self.stream.as_mut().filter(|_| Instant::now() < deadline) {
            match timeout_at(deadline, stream.next()).await {
                Ok(Some(piece)) => {
                    print(self.transcript.take(*offset, &piece))?;
                    *offset += piece.len();
                }
                Ok(None) => self.stream = None,
                Err(_) => {}
            }
        }
        sleep_until(deadline).await;
        Ok(())
    }

    /// Prints what the history has beyond what is printed. Returns whether it has any of the log.
    pub async fn read_stored(&mut self, history: &History, run: &Run) -> Result<bool> {
        let stored = StoredLog::open(history, run).await?;
        let start = match self.tail {
            Some(lines) => stored.find_tail(lines).await?,
            None => self.stored.unwrap_or(self.transcript.length() as u64),
        };
        let (mut pieces, mut held) = (stored.read_from(start), Vec::new());
        while let Some(piece) = pieces.try_next().await? {
            let new = self.transcript.take(self.transcript.length(), &piece);
            if self.tail.is_some() { held.extend_from_slice(new) } else { print(new)? }
        }
        if let Some(lines) = self.tail.take_if(|_| stored.length() > 0) {
            print(last_lines(&held, lines))?;
        }
        self.stored = Some(start.max(stored.length()));
        Ok(stored.length() > 0)
    }

    /// The same for a job that is still there, if there is a history. `id` is its driver's.
    pub async fn complete_from_history(&mut self, client: &Client, job: &Item, id: &str) -> Result<bool> {
        let history = History::of(client)?;
        let outcome = match past::run_of(&history, job, id).await {
            Ok(Some(run)) => self.read_stored(&history, &run).await,
            outcome => outcome.map(|_| false),
        };
        self.is_complete = match outcome {
            Err(error) if error.is::<ReaderLeft>() => return Err(error),
            Err(error) if !error.is::<NoStore>() => {
                note(Tone::Warning.of(format!("The history cannot be read: {error:#}")));
                false
            }
            outcome => outcome.unwrap_or(false),
        };
        Ok(self.is_complete)
    }

    /// Ray can no longer be asked, so the rest comes from what was kept. Returns whether anything was.
    pub fn complete_from(&mut self, copies: &[Kept]) -> Result<bool> {
        self.is_complete = true;
        let joined = copies.iter().find_map(|copy| Some((copy, self.transcript.rest_in(copy.text.as_bytes())?)));
        let rest = match (joined, copies.iter().find(|copy| copy.is_tail)) {
            (Some((_, rest)), _) if self.has_begun() => rest,
            (Some((copy, rest)), _) => {
                note(Tone::Dim.of(format!("Ray does not have the log; this is {}.", copy.source)));
                rest
            }
            (None, Some(copy)) => {
                self.end_line();
                note(Tone::Warning.of(format!("Lines may be missing here: Ray has gone. This is {}.", copy.source)));
                copy.text.as_bytes()
            }
            (None, None) => return Ok(false),
        };
        let rest = self.transcript.take(self.transcript.length(), rest);
        print(self.tail.take().map_or(rest, |lines| last_lines(rest, lines))).map(|()| true)
    }

    /// Keeps a remark from running on from the driver's last words.
    pub fn end_line(&self) {
        if self.transcript.is_in_mid_line() && Stream::Out.is_live() {
            note("");
        }
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    if bytes.is_empty() || Stream::Out.write(bytes)? { Ok(()) } else { Err(ReaderLeft.into()) }
}

fn last_lines(text: &[u8], count: usize) -> &[u8] {
    let kept: usize = text.split_inclusive(|byte| *byte == b'\n').rev().take(count).map(<[u8]>::len).sum();
    &text[text.len() - kept..]
}
