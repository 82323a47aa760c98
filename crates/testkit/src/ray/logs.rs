//! The state API's log files.

use super::{Ray, Reply, World};

const BLOCK: usize = 64 << 10;

#[derive(Default)]
pub struct Logs {
    marks_blocks: bool,
    pub loaded_whole: usize,
}

impl Ray {
    /// As Ray 2.9 does: each block of a log file begins with `1`, and an error comes as a block that begins with `0`.
    pub fn marks_log_blocks(&self) {
        self.world().logs.marks_blocks = true;
    }

    /// How often a head has had to load a whole log, for anybody.
    pub fn logs_loaded_whole(&self) -> usize {
        self.world().logs.loaded_whole
    }
}

impl World {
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
