//! The state API's log files, and the Jobs API's WebSocket.

use std::time::Duration;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;

use super::{Ray, Reply, World};

const BLOCK: usize = 64 << 10;

#[derive(Default)]
pub struct Logs {
    marks_blocks: bool,
    is_streamed: bool,
    pub loaded_whole: usize,
}

impl Ray {
    /// As Ray 2.9 does: each block of a log file begins with `1`, and an error comes as a block that begins with `0`.
    pub fn marks_log_blocks(&self) {
        self.world().logs.marks_blocks = true;
    }

    /// Without this the WebSocket is refused, as by a proxy that does not pass it.
    pub fn streams_logs(&self) {
        self.world().logs.is_streamed = true;
    }

    pub fn all_drivers_print(&self, text: &str) {
        self.world().runs.iter_mut().filter(|run| run.is_running()).for_each(|run| run.log += text);
    }

    /// Sends a run's log from its start. Like Ray, it sleeps for a second at the end of the file.
    pub(super) async fn stream_log(self, run: usize, upgrade: OnUpgrade) -> Option<()> {
        let (mut socket, mut sent) = (TokioIo::new(upgrade.await.ok()?), 0);
        loop {
            let (text, is_running) = {
                let run = &self.world().runs[run];
                (run.log[sent..run.log.floor_char_boundary(sent + 20_000)].to_owned(), run.is_running())
            };
            sent += text.len();
            let length = if text.len() < 126 {
                vec![text.len() as u8]
            } else {
                [&[126][..], &(text.len() as u16).to_be_bytes()].concat()
            };
            match (text.is_empty(), is_running) {
                (false, _) => socket.write_all(&[&[0x81][..], &length, text.as_bytes()].concat()).await.ok()?,
                (true, true) => tokio::time::sleep(Duration::from_secs(1)).await,
                (true, false) => return socket.write_all(&[0x88, 0]).await.ok(),
            }
        }
    }

    /// How often a head has had to load a whole log, for anybody.
    pub fn logs_loaded_whole(&self) -> usize {
        self.world().logs.loaded_whole
    }
}

impl World {
    /// The run whose WebSocket is at this path.
    pub(super) fn streamed_run(&self, session: usize, path: &str) -> Option<usize> {
        let id = path.strip_prefix("/api/jobs/")?.strip_suffix("/logs/tail").filter(|_| self.logs.is_streamed)?;
        self.runs.iter().position(|run| run.session == session && run.id == id)
    }

    pub(super) fn log_file(&self, session: usize, query: &str) -> Reply {
        let parameter = |name: &str| {
            let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
            Some(percent_encoding::percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned())
        };
        let Some(node) = parameter("node_id") else { return Reply::new(500, "node_id or node_ip must be provided") };
        let file = parameter("filename").unwrap_or_default();
        let mut runs = self.runs.iter().filter(|run| run.session == session && run.node() == node);
        let Some(run) = runs.find(|run| file == format!("job-driver-{}.log", run.id)) else {
            let error = format!("A file is not found at: {file}");
            return match self.logs.marks_blocks {
                true => Reply::new(200, format!("0Closing HTTP stream due to internal server error.\n{error}")),
                false => Reply::new(500, error),
            };
        };
        let count = parameter("lines").map_or(1000, |lines| lines.parse().unwrap_or(usize::MAX));
        let length: usize = run.log.split_inclusive('\n').rev().take(count).map(str::len).sum();
        let text = &run.log[run.log.len() - length..];
        if !self.logs.marks_blocks {
            return Reply::new(200, text);
        }
        let marked: Vec<u8> = text.as_bytes().chunks(BLOCK).flat_map(|block| [b"1", block].concat()).collect();
        Reply::new(200, String::from_utf8_lossy(&marked))
    }
}
