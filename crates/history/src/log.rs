//! Reads a stored log. Its segments may overlap, and a long log lacks some in its middle.

use anyhow::Result;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rayward_core::history::Run;

use crate::History;
use crate::call::Call;
use crate::layout::Segment;

const READS_AT_ONCE: usize = 6;

/// A log as it stood when it was opened.
#[derive(Clone)]
pub struct StoredLog {
    history: History,
    namespace: String,
    id: String,
    segments: Vec<Segment>,
}

impl StoredLog {
    pub async fn open(history: &History, run: &Run) -> Result<Self> {
        let (namespace, id) = (run.namespace.clone(), run.id.clone());
        let segments = history.ask(Call::Segments { namespace: namespace.clone(), id: id.clone() }).await?;
        Ok(Self { history: history.clone(), namespace, id, segments })
    }

    /// In bytes, with those that are left out.
    pub fn length(&self) -> u64 {
        self.segments.iter().map(|segment| segment.end()).max().unwrap_or(0)
    }

    /// From this byte of the driver's output on. A line of our own stands for what is left out.
    pub fn read_from(&self, mut position: u64) -> BoxStream<'static, Result<Bytes>> {
        let wanted: Vec<_> = self.segments.iter().copied().filter(|segment| segment.end() > position).collect();
        let log = self.clone();
        let segments = stream::iter(wanted).map(move |segment| log.clone().fetch(segment)).buffered(READS_AT_ONCE);
        let mut is_in_line = false;
        let pieces = segments.map_ok(move |(start, bytes)| {
            let mut pieces = Vec::new();
            if start > position && !bytes.is_empty() {
                let opening = if is_in_line { "\n" } else { "" };
                pieces.push(
                    format!("{opening}[rayward: {} bytes of the log are left out here]\n", start - position).into(),
                );
                position = start;
            }
            let new = bytes.slice(bytes.len().min(position.saturating_sub(start) as usize)..);
            position += new.len() as u64;
            is_in_line = new.last().map_or(is_in_line, |byte| *byte != b'\n');
            pieces.push(new);
            stream::iter(pieces).map(Ok)
        });
        pieces.try_flatten().boxed()
    }

    /// Where its last `lines` lines begin, or somewhat before that.
    pub async fn find_tail(&self, lines: usize) -> Result<u64> {
        let mut seen = 0;
        for segment in self.segments.iter().rev() {
            seen += self.clone().fetch(*segment).await?.1.iter().filter(|byte| **byte == b'\n').count();
            if seen > lines {
                return Ok(segment.start);
            }
        }
        Ok(0)
    }

    /// It may have grown, or gone, since it was listed.
    async fn fetch(self, Segment { start, size }: Segment) -> Result<(u64, Bytes)> {
        let mut bytes = self.history.call(Call::Segment { namespace: self.namespace, id: self.id, start }).await?;
        bytes.truncate(size.try_into().unwrap_or(usize::MAX));
        Ok((start, bytes))
    }
}
