//! Seeded random cases and mutations, for the tests of other crates.
//!
//! `RAYWARD_FUZZ_SECONDS=N` runs each test for that long instead of for its few cases. `RAYWARD_FUZZ_SEED=N` sets the
//! first case, so it replays the one that a failure names.

mod json;
mod text;

use std::time::{Duration, Instant};

pub use fastrand::Rng;

pub use self::json::mutate_json;
pub use self::text::{mutate_bytes, mutate_text, words};

/// Runs `case` with one seed after another.
pub fn cases(count: u64, mut case: impl FnMut(&mut Rng)) {
    let (first, time) = (setting("RAYWARD_FUZZ_SEED").unwrap_or(0), setting("RAYWARD_FUZZ_SECONDS"));
    let (began, mut done) = (Instant::now(), 0);
    while time.map_or(done < count, |seconds| began.elapsed() < Duration::from_secs(seconds)) {
        let running = Running(first.wrapping_add(done));
        case(&mut Rng::with_seed(running.0));
        done += 1;
    }
    println!("{done} cases");
}

pub fn pick<'a, T>(random: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[random.usize(..choices.len())]
}

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("replay this case with RAYWARD_FUZZ_SEED={}", self.0);
        }
    }
}
