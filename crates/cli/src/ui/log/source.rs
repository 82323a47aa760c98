//! A run's log as a stream, from Ray while that has it, and otherwise from what was kept.

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rayward_core::history::{LogEnd, Run};
use rayward_history::StoredLog;
use rayward_history::redact::Redactor;

use crate::dashboard::{Dashboard, denial};
use crate::follow::kept;
use crate::past;
use crate::status::summary::has_ended;
use crate::ui::app::Reading;
use crate::ui::subject::{Found, Subject};

/// A longer line is taken in parts.
const LONGEST_LINE: usize = 1 << 20;

pub type Pieces = BoxStream<'static, Result<Bytes>>;

pub struct Source {
    /// Each ends with a line, and has no secret.
    pub pieces: Pieces,
    /// What the reader should know about it.
    pub note: String,
    pub may_grow: bool,
}

/// With `tail`, it need have only so many lines from the end.
pub async fn open(subject: &Subject, tail: Option<usize>) -> Result<Source> {
    let mut redactor = subject.redactor();
    let Source { pieces, note, may_grow } = match &subject.found {
        Found::Live(reading) => live(subject, reading, tail, &mut redactor).await?,
        Found::Past(record) => {
            let note = if record.log_end == LogEnd::Cut {
                "Its head went first, so the last lines may be missing."
            } else {
                ""
            };
            let pieces = stored(subject, &record.run, tail).await?.unwrap_or_else(|| whole(record.log_tail.clone()));
            Source { pieces, note: note.into(), may_grow: !record.run.state.is_over() }
        }
    };
    Ok(Source { pieces: by_lines(pieces, redactor), note, may_grow })
}

async fn live(
    subject: &Subject,
    Reading { root, snapshot, .. }: &Reading,
    tail: Option<usize>,
    redactor: &mut Redactor,
) -> Result<Source> {
    let (client, id, may_grow) = (&subject.client, root.text("/status/jobId"), !has_ended(&root.status()));
    let source = |pieces, note: &str| Ok(Source { pieces, note: note.to_owned(), may_grow });
    if root.text("/status/jobStatus").is_empty() {
        return source(whole(String::new()), "The driver has not started.");
    }
    let mut failure = None;
    if let Some(cluster) = snapshot.cluster_of(root)
        && let Some(Dashboard { ray, endpoint }) = subject.app.head_of(client, snapshot, cluster).await.as_deref()
    {
        endpoint.token.iter().for_each(|token| redactor.learn_secret(token.expose()));
        match ray.read_log(endpoint, id, tail).await {
            Ok(reader) => {
                let next = |mut reader: rayward_ray::LogReader| async move {
                    Ok(reader.next().await?.map(|piece| (piece.into(), reader)))
                };
                return source(stream::try_unfold(reader, next).boxed(), "");
            }
            Err(error) => failure = Some(denial(&error).unwrap_or_else(|| error.to_string())),
        }
    }
    // Without a history, the next best is tried.
    if let Ok(Some(run)) = past::run_of(&subject.app.history, root, id).await
        && let Some(pieces) = stored(subject, &run, tail).await?
    {
        return source(pieces, "");
    }
    match (kept::copies(client, snapshot, root, tail).await.into_iter().next(), failure) {
        (Some(copy), _) => source(whole(copy.text), &format!("Ray does not have the log; this is {}.", copy.source)),
        (None, Some(why)) => Err(anyhow!("The log cannot be read: {why}")),
        (None, None) => source(whole(String::new()), "Its head is gone, and nothing of its log was kept."),
    }
}

async fn stored(subject: &Subject, run: &Run, tail: Option<usize>) -> Result<Option<Pieces>> {
    let log = StoredLog::open(&subject.app.history, run).await?;
    let start = if let Some(lines) = tail { log.find_tail(lines).await? } else { 0 };
    Ok((log.length() > 0).then(|| log.read_from(start)))
}

fn whole(text: String) -> Pieces {
    stream::iter([Ok(text.into())]).boxed()
}

/// A secret is looked for within whole lines.
pub(super) fn by_lines(pieces: Pieces, redactor: Redactor) -> Pieces {
    let mut rest = Vec::new();
    let lines = pieces.map_ok(Some).chain(stream::iter([Ok(None)])).map_ok(move |piece: Option<Bytes>| {
        let is_last = piece.is_none();
        rest.extend_from_slice(&piece.unwrap_or_default());
        let line_end = rest.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let end = if is_last || rest.len() - line_end > LONGEST_LINE { rest.len() } else { line_end };
        let mut lines: Vec<u8> = rest.drain(..end).collect();
        redactor.mask(&mut lines);
        lines.into()
    });
    lines.boxed()
}
