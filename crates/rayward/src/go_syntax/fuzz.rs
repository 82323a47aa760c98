use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use proptest::prelude::*;
use proptest::sample::select;

use super::parse;
use crate::command_line::Command;
use crate::properties::{for_all, text_edit};

#[test]
fn each_of_gos_spellings_carries_any_value() {
    let value = (select(&["leader", "--config", "-h", "a=b"]), text_edit()).prop_map(|(text, edit)| edit.text(text));
    let other = select(&["", "-zap-devel", "--zap-devel=false"]);
    for_all(300, (value, select(&["-", "--"]), other, any::<bool>()), |(value, dashes, other, is_apart)| {
        let flag = format!("{dashes}leader-election-id");
        let mut line = vec!["/manager".to_owned(), other.to_string()];
        line.extend(if is_apart { vec![flag, value.clone()] } else { vec![format!("{flag}={value}")] });
        let Command::Run(flags) = parse(&line).unwrap().command else { panic!("{line:?} is another command") };
        assert_eq!(flags.leader_election_id, value, "{line:?}");
    });
}

#[test]
fn a_mangled_command_line_is_the_operators_or_an_error() {
    let line = ["-metrics-addr", ":8080", "--feature-gates=RayCronJob=true", "-qps=1.5", "-zap-log-level", "2"];
    assert!(parse(["/manager"].into_iter().chain(line)).is_ok());
    for_all(300, (0..line.len(), text_edit()), |(at, edit)| {
        let mut arguments = line.map(OsString::from);
        arguments[at] = OsString::from_vec(edit.bytes(line[at].as_bytes()));
        match parse(["/manager".into()].into_iter().chain(arguments)) {
            Ok(cli) => assert!(matches!(cli.command, Command::Run(_))),
            Err(error) => assert!(error.exit_code() == 2 || error.kind() == clap::error::ErrorKind::DisplayHelp),
        }
    });
}
