//! One watch request: a stream of events, one to a line.

use std::time::Duration;

use crate::{Api, Body};
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use rayward_core::{Kind, Object, json};
use rayward_engine::{WatchEvent, WatchKey};
use rayward_ray::root_cause;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::request::{Fault, skip};

/// The server ends a watch after this many seconds. The spread keeps watches from ending together.
const LIFE: std::ops::Range<u64> = 330..600;
const OVERDUE: Duration = Duration::from_secs(15);
/// A server that sends bookmarks sends one each minute. It sends none while its version stands still, so silence
/// means nothing until the first.
const SILENCE_AFTER_BOOKMARK: Duration = Duration::from_secs(150);
/// Several times what etcd stores.
const LONGEST_LINE: usize = 32 << 20;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

pub(super) struct Watch {
    key: WatchKey,
    body: Body,
    /// The start of a line that spans chunks.
    partial: Vec<u8>,
    chunk: Bytes,
    /// Where in `chunk` the next line ends.
    line_end: Option<usize>,
    overdue_at: Instant,
    heard_at: Instant,
    has_bookmarks: bool,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watch {
    pub async fn open(api: &Api, key: &WatchKey, version: u64) -> Result<Self, Fault> {
        let life = fastrand::u64(LIFE);
        let query = format!("watch=true&allowWatchBookmarks=true&resourceVersion={version}&timeoutSeconds={life}");
        let accept = if key.kind == Kind::Secret { METADATA_ONLY } else { crate::JSON };
        let body = api.stream(&(key.url() + &query), accept).await;
        Ok(Self {
            key: key.clone(),
            body: body.map_err(|refusal| Fault::of(&refusal, "watch", key))?,
            partial: Vec::new(),
            chunk: Bytes::new(),
            line_end: None,
            overdue_at: Instant::now() + Duration::from_secs(life) + OVERDUE,
            heard_at: Instant::now(),
            has_bookmarks: false,
        })
    }

    /// Waits until there is a line to [`take`](Self::take). `false` when the server has ended the watch.
    pub async fn ready(&mut self) -> Result<bool, Fault> {
        loop {
            self.line_end = memchr::memchr(b'\n', &self.chunk);
            if self.line_end.is_some() {
                return Ok(true);
            }
            self.partial.extend_from_slice(&std::mem::take(&mut self.chunk));
            if self.partial.len() > LONGEST_LINE {
                return Err(Fault::Passing("an event has no end".into()));
            }
            let silent_at = self.has_bookmarks.then(|| self.heard_at + SILENCE_AFTER_BOOKMARK);
            let deadline = silent_at.unwrap_or(self.overdue_at).min(self.overdue_at);
            match timeout_at(deadline, self.body.frame()).await {
                Ok(Some(Ok(frame))) => {
                    (self.chunk, self.heard_at) = (frame.into_data().unwrap_or_default(), Instant::now())
                }
                Ok(Some(Err(error))) => return Err(Fault::Passing(root_cause(&error))),
                Ok(None) => return Ok(false),
                Err(_) => return Err(Fault::Passing("the watch fell silent".into())),
            }
        }
    }

    pub fn take(&mut self) -> Result<Option<WatchEvent>, Fault> {
        let Some(end) = self.line_end.take() else { return Ok(None) };
        let event = if self.partial.is_empty() {
            decode(&self.key, &self.chunk[..end])
        } else {
            self.partial.extend_from_slice(&self.chunk[..end]);
            decode(&self.key, &std::mem::take(&mut self.partial))
        };
        self.chunk.advance(end + 1);
        self.has_bookmarks |= matches!(event, Ok(Some(WatchEvent::Bookmark(_))));
        event
    }
}

fn decode(key: &WatchKey, line: &[u8]) -> Result<Option<WatchEvent>, Fault> {
    let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
    if let Some(object) = usual_change(&line).and_then(|json| Object::decode(key.kind, json).ok()) {
        return Ok(Some(WatchEvent::Changed(object)));
    }
    if line.trim().is_empty() {
        return Ok(None);
    }
    // Whatever the line was, only a list can make up for it.
    let event: Event = serde_json::from_str(&line).map_err(|_| Fault::Expired)?;
    let json = event.object.get();
    let value = || serde_json::from_str::<Value>(json).unwrap_or_default();
    match event.r#type {
        "ADDED" | "MODIFIED" => {
            let object = Object::decode(key.kind, json).inspect_err(|error| drop(skip(key.kind, json, error)));
            Ok(object.ok().map(WatchEvent::Changed))
        }
        "DELETED" => {
            // An earlier state of it may be in the cache.
            let by_identity = |error| skip(key.kind, json, &error).to_string();
            let object = Object::decode(key.kind, json).or_else(|error| Object::decode(key.kind, &by_identity(error)));
            Ok(object.ok().map(WatchEvent::Deleted))
        }
        "BOOKMARK" => Ok(json::text(&value(), "/metadata/resourceVersion").parse().ok().map(WatchEvent::Bookmark)),
        "ERROR" => Err(Fault::of(&Ok((u16::deserialize(&value()["code"]).unwrap_or(0), json.into())), "watch", key)),
        _ => Err(Fault::Expired),
    }
}

/// The object of an event that is spelt as the API server spells it. This saves scanning nearly every event twice.
fn usual_change(line: &str) -> Option<&str> {
    let openings = [r#"{"type":"MODIFIED","object":"#, r#"{"type":"ADDED","object":"#];
    openings.into_iter().find_map(|opening| line.strip_prefix(opening))?.strip_suffix('}')
}
