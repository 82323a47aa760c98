//! Stores a run's log, in segments that are named after their first byte.
//!
//! The last segment is written again as it grows, so a quiet job makes few objects. Writing any of it twice does no harm.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use rayward_core::history::LogEnd;
use rayward_core::ray::Token;
use tokio::time::timeout;

use super::job::{Buffer, Job, Part};
use crate::layout::Segment;

/// A segment is finished once it is this large.
const SEGMENT: usize = 32 << 10;
const LONGEST_KEY: usize = 8 << 10;
const ENTRYPOINT: &[u8] = b"Running entrypoint for job ";
const EVERY: Duration = Duration::from_secs(3);

pub(super) async fn run(job: &Job) {
    let (store, half, mut changes) = (&job.shared.store, job.shared.limits.log / 2, job.buffer.subscribe());
    let _ = changes.wait_for(|buffer| !buffer.bytes.is_empty() || buffer.end != LogEnd::Open).await;
    let segments = job.persist(Part::Log, || store.segments(&job.namespace, &job.id)).await;
    // How far the store has it, and the segments that may yet have to make way.
    let mut stored = segments.last().map_or(0, |last| last.end());
    let unfinished = segments.last().filter(|last| last.size < SEGMENT as u64);
    job.buffer.send_modify(|buffer| drop_before(buffer, unfinished.map_or(stored, |last| last.start)));
    let mut tail: VecDeque<_> = segments.into_iter().filter(|it| it.start >= half).collect();
    let (mut redactor, mut token) = (job.redactor.clone(), None);
    loop {
        let _ = timeout(EVERY, changes.wait_for(|it| it.bytes.len() >= SEGMENT || it.end != LogEnd::Open)).await;
        let (segment, is_finished, end) = next_segment(&job.buffer.borrow());
        if segment.end() > stored {
            token = job.head().and_then(|(endpoint, _)| endpoint.token).or(token);
            token.iter().map(Token::expose).for_each(|token| redactor.learn_secret(token));
            let path = store.segment_path(&job.namespace, &job.id, segment.start);
            // The copy is made only when it is this run's turn, so that waiting runs hold none.
            let put = || {
                let mut bytes = job.buffer.borrow().bytes[..segment.size as usize].to_vec();
                redactor.mask(&mut bytes);
                mask_entrypoint(&mut bytes, job.hidden_lines);
                store.put(&path, Bytes::from(bytes))
            };
            job.persist(Part::Log, put).await;
            job.shared.counters.bytes.fetch_add(segment.end() - std::mem::replace(&mut stored, segment.end()), Relaxed);
            tail.retain(|it| it.start != segment.start);
            tail.extend((segment.start >= half).then_some(segment));
        }
        while let Some(next) = tail.get(1).filter(|next| stored - next.start >= half).copied() {
            let oldest = tail.pop_front().unwrap_or(next);
            let path = store.segment_path(&job.namespace, &job.id, oldest.start);
            job.persist(Part::Log, || store.delete(&path)).await;
        }
        if end != LogEnd::Open {
            job.buffer.send_modify(|buffer| drop_before(buffer, segment.end()));
            return job.state.send_modify(|state| {
                state.revision += u64::from(state.record.log_end == LogEnd::Open);
                state.record.log_end = end;
            });
        }
        if is_finished {
            job.buffer.send_modify(|buffer| drop_before(buffer, segment.end()));
        }
    }
}

fn mask_entrypoint(log: &mut [u8], count: usize) {
    let lines = log.split_mut(|byte| *byte == b'\n').skip_while(|line| !line.starts_with(ENTRYPOINT));
    for (number, line) in lines.take(count).enumerate() {
        line[if number == 0 { ENTRYPOINT.len() } else { 0 }..].fill(b'*');
    }
}

/// Secrets are looked for within a segment. So a finished one ends with a line where it can, and not within a key.
fn next_segment(buffer: &Buffer) -> (Segment, bool, LogEnd) {
    let Buffer { start, bytes, end, .. } = buffer;
    let is_finished = bytes.len() >= SEGMENT && *end == LogEnd::Open;
    let key = memchr::memmem::rfind(bytes, b"-----BEGIN ").filter(|at| bytes.len() - at < LONGEST_KEY);
    let line_end = memchr::memrchr(b'\n', &bytes[..key.unwrap_or(bytes.len())]).filter(|_| is_finished);
    (Segment { start: *start, size: line_end.map_or(bytes.len(), |at| at + 1) as u64 }, is_finished, *end)
}

fn drop_before(buffer: &mut Buffer, start: u64) {
    let dropped = start.saturating_sub(buffer.start).min(buffer.bytes.len() as u64);
    (buffer.bytes, buffer.start) = (buffer.bytes[dropped as usize..].to_vec(), buffer.start.max(start));
    if buffer.bytes.len() < SEGMENT {
        buffer.leave_to_grow = None;
    }
}
