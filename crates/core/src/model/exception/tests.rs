//! Each recording is a driver's whole log on Ray 2.61.0 and Python 3.11. Its tracebacks show the program.

use proptest::prelude::*;

use super::*;
use crate::properties::for_all;
use crate::{Cause, CauseKind, ray};

const SHAPES: &str = "ValueError: shapes (3,4) and (5,6) do not match";
const RECORDINGS: [(&str, i32, &str); 19] = [
    ("plain", 1, "KeyError: 'learning_rate'"),
    ("bare", 1, "AssertionError"),
    ("syntax", 1, "SyntaxError: '(' was never closed"),
    ("noise", 1, "ValueError: bad batch size: -1"),
    ("atexit", 1, "ValueError: the real one"),
    ("nested", 1, "ShardMissing: shard 7 is missing"),
    ("chained", 1, "RuntimeError: the configuration has no path (after KeyError: 'path')"),
    ("rewrapped", 1, "RuntimeError: stage 2 failed (after ZeroDivisionError: division by zero)"),
    (
        "during",
        1,
        "FileNotFoundError: [Errno 2] No such file or directory: '/nowhere/fallback.json' (after KeyError: 'a')",
    ),
    ("group", 1, "ValueError: bad row"),
    ("actor_init", 1, "FileNotFoundError: [Errno 2] No such file or directory: '/models/weights.pt'"),
    ("actor_killed", 1, "ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task."),
    ("data", 1, "ValueError: cannot parse row 0"),
    ("tune_run", 1, "ValueError: the loss is not a number"),
    ("train", 1, SHAPES),
    ("train_v1", 1, SHAPES),
    ("handled", 3, ""),
    ("unhandled", 2, ""),
    ("again", 4, ""),
];

fn recording(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/model/exception/recordings");
    std::fs::read_to_string(format!("{folder}/{name}.log")).unwrap()
}

#[test]
fn the_users_own_error_is_found_however_much_follows_it() {
    for (name, code, exception) in RECORDINGS {
        for noise in [0, 100] {
            let log = recording(name) + &"Closing: the connection\n".repeat(noise);
            assert_eq!(that_ended(&log, code).unwrap_or_default(), exception, "{name} and {noise} lines");
        }
    }
}

#[test]
fn an_error_that_did_not_end_the_driver_is_left_out() {
    for (name, code) in [("plain", 137), ("plain", -9), ("unhandled", 1), ("again", 1), ("handled", 1), ("noise", 42)] {
        assert_eq!(that_ended(&recording(name), code), None, "{name} with {code}");
    }
    let in_shutdown = recording("atexit").split_once("the real one\n").unwrap().1.to_owned();
    assert_eq!(that_ended(&in_shutdown, 1), None);
}

#[test]
fn an_error_that_is_the_last_word_counts_with_any_code_and_without_its_first_lines() {
    assert_eq!(that_ended(&recording("plain"), 42).unwrap(), "KeyError: 'learning_rate'");
    let ten_lines = text::tail(&recording("nested"), 10, usize::MAX).to_owned();
    assert_eq!(that_ended(&ten_lines, 1).unwrap(), "ShardMissing: shard 7 is missing");
}

#[test]
fn rays_own_error_leads_unless_it_only_passes_another_on() {
    let frames = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n";
    let timeout = "ray.exceptions.GetTimeoutError: Get timed out";
    let handling = "During handling of the above exception, another exception occurred:";
    let log = format!("{frames}KeyError: 1\n\n{handling}\n\n{frames}(f pid=1) Error: no\n{timeout}\n");
    assert_eq!(that_ended(&log, 1).unwrap(), format!("{timeout} (after KeyError: 1)"));
}

#[test]
fn an_exceptions_text_is_never_taken_for_the_words_of_ray_or_kubernetes() {
    let said = format!("{EXITED}1, last available logs:\nModuleNotFoundError: at shutdown");
    for (exception, kind) in [
        ("OSError: exceeded quota", CauseKind::DriverFailed),
        ("RuntimeError: Evicted: a (OOMKilled: b)", CauseKind::DriverFailed),
        (&format!("RuntimeError: {EXITED}127"), CauseKind::DriverFailed),
        ("AssertionError (after KeyError: 'a')", CauseKind::DriverFailed),
        ("torch.OutOfMemoryError: CUDA out of memory.", CauseKind::GpuOutOfMemory),
    ] {
        let message = format!("{exception}\n{said}");
        let cause = Cause::classify("AppFailed", &message);
        assert_eq!((cause.kind, ray::exit_code_in(&message), cause.text()), (kind, Some(1), message.clone()));
        assert_eq!(split(&cause.message).0, Some(exception));
    }
    assert_eq!(split(&format!("{EXITED}1, last available logs:\n{said}")).0, None);
}

#[test]
fn any_parts_of_logs_give_one_short_line_that_is_read_back() {
    let logs = RECORDINGS.map(|(name, ..)| recording(name));
    let piece = (0..logs.len(), 0..60usize, 0..30usize, ".{0,9}");
    for_all(500, prop::collection::vec(piece, 0..6), |pieces| {
        let mut log = String::new();
        for (at, skip, take, junk) in pieces {
            log.extend(logs[at].split_inclusive('\n').skip(skip).take(take).chain([&*junk]));
        }
        if let Some(exception) = that_ended(&log, 1) {
            assert!(exception.len() <= LIMIT + ORIGIN_LIMIT + " (after )".len());
            assert_eq!(split(&format!("{exception}\n{EXITED}1")).0, Some(&*exception));
        }
    });
}
