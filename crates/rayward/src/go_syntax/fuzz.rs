use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use rayward_fuzz::{cases, mutate_bytes, mutate_text, pick};

use super::parse;
use crate::command_line::Command;

#[test]
fn each_of_gos_spellings_carries_any_value() {
    cases(300, |random| {
        let seed = *pick(random, &["leader", "--config", "-h", "a=b"]);
        let (value, flag) = (mutate_text(random, seed), format!("{}leader-election-id", pick(random, &["-", "--"])));
        let mut line = vec!["/manager".to_owned(), pick(random, &["", "-zap-devel", "--zap-devel=false"]).to_string()];
        line.extend(if random.bool() { vec![flag, value.clone()] } else { vec![format!("{flag}={value}")] });
        let Command::Run(flags) = parse(&line).unwrap().command else { panic!("{line:?} is another command") };
        assert_eq!(flags.leader_election_id, value, "{line:?}");
    });
}

#[test]
fn a_mangled_command_line_is_the_operators_or_an_error() {
    let line = ["-metrics-addr", ":8080", "--feature-gates=RayCronJob=true", "-qps=1.5", "-zap-log-level", "2"];
    assert!(parse(["/manager"].into_iter().chain(line)).is_ok());
    cases(300, |random| {
        let mut arguments = line.map(OsString::from);
        let at = random.usize(..line.len());
        arguments[at] = OsString::from_vec(mutate_bytes(random, line[at].as_bytes()));
        match parse(["/manager".into()].into_iter().chain(arguments)) {
            Ok(cli) => assert!(matches!(cli.command, Command::Run(_))),
            Err(error) => assert!(error.exit_code() == 2 || error.kind() == clap::error::ErrorKind::DisplayHelp),
        }
    });
}
