//! A driver's log from the state API, which streams the file. The Jobs API would load all of it into the head's memory.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rayward_core::ray::{Endpoint, RayError};
use serde::Deserialize;

use crate::exchange::{DELEGATED, Head, READ, next_chunk};
use crate::jobs::job_path;
use crate::{Body, Client, message};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An old Ray begins each block of a file with `1`, or with `0` if an error follows instead.
const MARKED_BLOCK: usize = 1 + (64 << 10);
const NO_FILE: &str = "A file is not found";

#[derive(Deserialize)]
struct Job {
    #[serde(rename = "status")]
    _status: String,
    submission_id: Option<String>,
    driver_node_id: Option<String>,
}

/// The log as it stood when it was asked for.
#[derive(Default)]
pub struct LogReader {
    first: Option<Bytes>,
    body: Option<Body>,
    /// How far into its block the next byte is, if blocks are marked.
    position: Option<usize>,
    follows_return: bool,
    /// It has given one line feed for a CR LF.
    pub has_joined: bool,
}

impl Client {
    /// With `lines`, only that many from the end are read, and at least one.
    pub async fn read_log(&self, endpoint: &Endpoint, id: &str, lines: Option<usize>) -> Result<LogReader, RayError> {
        let head = Head { client: self, endpoint };
        head.within(DELEGATED, head.open_log(id, lines)).await
    }
}

impl Head<'_> {
    pub(crate) async fn open_log(self, id: &str, lines: Option<usize>) -> Result<LogReader, RayError> {
        // Ray takes a `submission_id` only with a node, and then lists every job to find this name.
        let job: Job = self.get(&job_path(id, "")?, READ).await?;
        let Some(node) = job.driver_node_id else { return Ok(LogReader::default()) };
        let file = format!("job-driver-{}.log", job.submission_id.as_deref().unwrap_or(id));
        let mut body = match self.open_file(&node, &file, lines).await {
            Err(RayError::Refused { message, .. }) if message.contains(NO_FILE) => return Ok(LogReader::default()),
            outcome => outcome?,
        };
        let first = next_chunk(&mut body).await?.unwrap_or_default();
        let is_marked = matches!(first.first(), Some(b'0' | b'1')) && self.marks_blocks(&node).await?;
        if is_marked && let Some(error) = first.strip_prefix(b"0") {
            let message = message::of_refusal(error, self.endpoint.token.as_ref());
            return match message.contains(NO_FILE) {
                true => Ok(LogReader::default()),
                false => Err(RayError::Refused { status: 500, message }),
            };
        }
        Ok(LogReader { first: Some(first), body: Some(body), position: is_marked.then_some(0), ..LogReader::default() })
    }

    /// A Ray that marks blocks answers 200 and an error's mark for a missing file. Another answers 500, or now and then
    /// 200 and nothing.
    async fn marks_blocks(self, node: &str) -> Result<bool, RayError> {
        match self.open_file(node, "no-such-file", Some(1)).await {
            Err(RayError::Refused { status: 500, .. }) => Ok(false),
            outcome => Ok(next_chunk(&mut outcome?).await?.is_some_and(|block| block.starts_with(b"0"))),
        }
    }

    async fn open_file(self, node: &str, file: &str, lines: Option<usize>) -> Result<Body, RayError> {
        let lines = lines.map_or(-1, |lines| i32::try_from(lines.max(1)).unwrap_or(-1));
        // Ray's own limit of 30 s would cut off a slow reader.
        let path = format!("{}&lines={lines}&timeout=86400", file_path(node, file));
        self.open(self.request(Method::GET, &path, "")?).await
    }
}

pub(crate) fn file_path(node: &str, file: &str) -> String {
    let [node, file] = [node, file].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
    format!("/api/v0/logs/file?node_id={node}&filename={file}")
}

impl LogReader {
    /// `None` after the last piece.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, RayError> {
        let chunk = match (self.first.take(), &mut self.body) {
            (None, Some(body)) => tokio::time::timeout(LONGEST_PAUSE, next_chunk(body))
                .await
                .map_err(|_| RayError::Unreachable("the reply has stalled".into()))??,
            (first, _) => first,
        };
        chunk.map(|chunk| self.decode(&chunk)).transpose()
    }

    /// Ray's WebSocket gives every line break as a line feed, and the two must count alike.
    fn decode(&mut self, chunk: &[u8]) -> Result<Vec<u8>, RayError> {
        let mut text = Vec::with_capacity(chunk.len());
        for &byte in chunk {
            let is_mark = self.position == Some(0);
            self.position = self.position.map(|position| (position + 1) % MARKED_BLOCK);
            match byte {
                b'1' if is_mark => continue,
                _ if is_mark => return Err(RayError::Unreachable("Ray could not read the rest of the log".into())),
                b'\n' if self.follows_return => self.has_joined = true,
                b'\r' => text.push(b'\n'),
                _ => text.push(byte),
            }
            self.follows_return = byte == b'\r';
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_go_and_line_breaks_are_line_feeds_however_the_bytes_arrive() {
        let log = "1\r\n0\r1\n".repeat(30_000);
        let marked: Vec<u8> = log.as_bytes().chunks(MARKED_BLOCK - 1).flat_map(|it| [b"1", it].concat()).collect();
        for (wire, position) in [(log.as_bytes(), None), (&marked, Some(0))] {
            for size in [1, 1000, MARKED_BLOCK, usize::MAX] {
                let mut reader = LogReader { position, ..LogReader::default() };
                let text: Vec<u8> = wire.chunks(size).flat_map(|chunk| reader.decode(chunk).unwrap()).collect();
                assert!(text == "1\n0\n1\n".repeat(30_000).as_bytes(), "in chunks of {size}");
            }
        }
        let broken = [&marked[..MARKED_BLOCK], b"0Closing HTTP stream"].concat();
        assert!(LogReader { position: Some(0), ..LogReader::default() }.decode(&broken).is_err());
    }
}
