//! The history store's metrics.

use std::sync::atomic::Ordering::Relaxed;

use rayward_history::Counters;

use super::text::Text;

pub(super) fn write(text: &mut Text, counters: &Counters) {
    text.gauge("rayward_history_runs_behind", "Runs whose last write to the history store has failed, or is slow.")
        .sample(&[], counters.behind.load(Relaxed));
    text.counter("rayward_history_errors_total", "Requests to the history store that have failed.")
        .sample(&[], counters.errors.load(Relaxed));
    text.counter("rayward_history_written_bytes_total", "Bytes of logs and records added to the history store.")
        .sample(&[], counters.bytes.load(Relaxed));
    text.gauge("rayward_history_size_bytes", "The history store's size when its retention was last applied.")
        .sample(&[], counters.size.load(Relaxed));
}
