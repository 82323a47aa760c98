//! Reads a run's log from Ray into its buffer.
//!
//! Ray cannot send a log from an offset, so each connection begins at its start, and what has been read is skipped.
//! The Jobs API's WebSocket follows it. The state API's file is far quicker, and makes up for a WebSocket that lags or
//! has broken, as it does at a byte that is not UTF-8. The state API can also follow a file, but it does not notice
//! that its reader has left, and after 100 such readers it answers nobody.

use std::time::Duration;

use rayward_core::history::{LogEnd, LogSource};
use rayward_core::ray::Endpoint;
use rayward_ray::LogStream;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::job::{Buffer, Job, LAST_WAIT};

const USUAL_BUFFER: usize = 128 << 10;
const LARGE_BUFFER: usize = 2 << 20;
const ROUND: Duration = Duration::from_secs(3);
/// A long log is read anew less often, so that this costs its head little.
const BYTES_PER_SECOND: u64 = 8 << 20;
/// A connection is not kept open for a store that is away.
const LONGEST_BLOCK: Duration = Duration::from_secs(30);
/// Ray pauses only at the end of the file.
const PAUSE: Duration = Duration::from_millis(375);
const RETRY: Duration = Duration::from_millis(500);

type Head = (Endpoint, String);

pub(super) async fn run(job: &Job) {
    let (mut changes, mut ends) = (job.state.subscribe(), job.buffer.subscribe());
    let read = async {
        tokio::select! {
            biased;
            _ = async { changes.wait_for(|state| state.last_call.is_some()).await.is_ok() } => {}
            () = follow(job) => {}
        }
        finish(job).await
    };
    // An earlier process may have stored it all.
    let end = tokio::select! {
        end = read => end,
        _ = async { ends.wait_for(|buffer| buffer.end != LogEnd::Open).await.is_ok() } => return,
    };
    job.buffer.send_modify(|buffer| buffer.end = end);
    // For whoever waits until it is settled.
    job.state.send_modify(|_| {});
}

async fn follow(job: &Job) {
    let (mut changes, mut next_read) = (job.state.subscribe(), Instant::now());
    let (mut stream, mut waiting): (Option<(LogStream, u64)>, _) = (None, Instant::now());
    loop {
        let _ = changes.wait_for(|state| matches!(state.source, LogSource::Head(_))).await;
        let (Some(head), deadline) = (job.head(), Instant::now() + ROUND) else { continue };
        let _ = job.buffer.subscribe().wait_for(has_room).await;
        let may_read = Instant::now() >= next_read;
        if stream.is_none() && may_read {
            stream = job.shared.ray.stream_log(&head.0, &head.1).await.ok().map(|stream| (stream, 0));
            waiting = Instant::now();
        }
        let mut is_level = false;
        while let Some((socket, offset)) = stream.as_mut().filter(|_| Instant::now() < deadline) {
            match timeout_at(deadline, socket.next()).await {
                Ok(Some(piece))
                    if piece.starts_with(b"\n") && waiting.elapsed() > PAUSE && may_have_split(job, &head).await =>
                {
                    stream = None;
                }
                Ok(Some(piece)) if take(job, offset, &piece).await => {}
                Ok(_) => stream = None,
                Err(_) => {}
            }
            is_level |= waiting.elapsed() > PAUSE;
            if Instant::now() < deadline {
                waiting = Instant::now();
            }
        }
        if may_read && !(is_level && stream.is_some()) {
            read_file(job, &head).await;
            next_read = Instant::now() + Duration::from_secs(position(&job.buffer.borrow()) / BYTES_PER_SECOND);
        }
        sleep_until(deadline).await;
    }
}

/// The WebSocket gives two line feeds for a CR LF that it has paused within, and would then count ahead of the file.
async fn may_have_split(job: &Job, (endpoint, id): &Head) -> bool {
    let Ok(mut end) = job.shared.ray.read_log(endpoint, id, Some(1000)).await else { return true };
    while let Ok(Some(_)) = end.next().await {}
    end.has_joined
}

/// A head that stays, such as a shared one, is read to the end even after the clean-up has stopped waiting.
async fn finish(job: &Job) -> LogEnd {
    let mut deadline = Instant::now() + LAST_WAIT;
    loop {
        let before = position(&job.buffer.borrow());
        match job.head() {
            Some(head) if read_file(job, &head).await => return LogEnd::Whole,
            None if job.state.borrow().source == LogSource::Nowhere => return LogEnd::Cut,
            _ => {}
        }
        if !has_room(&job.buffer.borrow()) || position(&job.buffer.borrow()) > before {
            let _ = job.buffer.subscribe().wait_for(has_room).await;
            deadline = Instant::now() + LAST_WAIT;
        }
        if Instant::now() > deadline {
            return LogEnd::Cut;
        }
        let mut changes = job.state.subscribe();
        tokio::select! {
            _ = changes.changed() => {}
            () = sleep(RETRY) => {}
        }
    }
}

/// Returns whether it has got to the end.
async fn read_file(job: &Job, (endpoint, id): &Head) -> bool {
    let Ok(mut reader) = job.shared.ray.read_log(endpoint, id, None).await else { return false };
    let mut offset = 0;
    loop {
        match reader.next().await {
            Ok(Some(piece)) if take(job, &mut offset, &piece).await => {}
            // A head that has lost the file tells of an empty one.
            Ok(None) => return offset > 0 || position(&job.buffer.borrow()) == 0,
            _ => return false,
        }
    }
}

/// Adds what is new in a piece that lies at `offset`, and moves that on. `false` if there is no room for long.
async fn take(job: &Job, offset: &mut u64, piece: &[u8]) -> bool {
    if !has_room(&job.buffer.borrow()) {
        let leave = job.shared.large_buffers.clone().try_acquire_owned().ok();
        job.buffer.send_modify(|buffer| buffer.leave_to_grow = buffer.leave_to_grow.take().or(leave));
        if timeout(LONGEST_BLOCK, job.buffer.subscribe().wait_for(has_room)).await.is_err() {
            return false;
        }
    }
    job.buffer.send_if_modified(|buffer| {
        let known = position(buffer).saturating_sub(*offset).try_into().unwrap_or(usize::MAX);
        let new = piece.get(known..).unwrap_or_default();
        // Doubling would leave up to half of each run's buffer empty.
        buffer.bytes.reserve_exact(new.len());
        buffer.bytes.extend_from_slice(new);
        !new.is_empty()
    });
    *offset += piece.len() as u64;
    true
}

fn position(buffer: &Buffer) -> u64 {
    buffer.start + buffer.bytes.len() as u64
}

fn has_room(buffer: &Buffer) -> bool {
    buffer.bytes.len() < if buffer.leave_to_grow.is_some() { LARGE_BUFFER } else { USUAL_BUFFER }
}
