//! The reference pages say what the code says. `UPDATE_EXPECT=1 ./dev test unit reference` writes them anew.

use std::process::Command;

use expect_test::expect_file;
use rayward_core::options::{OPTIONS, PREFIX};
use rayward_core::{CauseKind, CauseTopic, Kind};

fn page(title: &str, introduction: &str, body: impl IntoIterator<Item = String>) -> String {
    let note = "<!-- Generated from the code. To update it: UPDATE_EXPECT=1 ./dev test unit reference -->";
    format!("# {title}\n\n{note}\n\n{introduction}\n{}", String::from_iter(body))
}

#[test]
fn the_reference_lists_every_option() {
    let introduction = "\
Options are annotations. A RayJob or RayService passes them to its cluster, and a RayCronJob to its jobs.
`--default-option=rayward/NAME=VALUE` sets one for every resource that lacks it. An unknown or malformed one is reported in
the condition `OptionsInvalid`, and keeps its default unless the table says otherwise.

| Annotation | On | Values | Default | Meaning |
|---|---|---|---|---|";
    let rows = OPTIONS.iter().map(|option| {
        let kinds: Vec<_> = option.kinds.iter().map(|kind| kind.name()).collect();
        let kinds = if option.kinds == Kind::RESOURCES { "All".into() } else { kinds.join(", ") };
        let values = option.read("\0").unwrap_err();
        let default = if option.default.is_empty() { String::new() } else { format!("`{}`", option.default) };
        let safe = option.if_malformed.map(|it| format!(" A malformed value counts as `{it}`.")).unwrap_or_default();
        format!("| `{PREFIX}{}` | {kinds} | {values} | {default} |{}{safe} |\n", option.name, option.description)
    });
    expect_file!["../../../docs/reference/options.md"].assert_eq(&page("Options", introduction, rows));
}

#[test]
fn the_reference_lists_every_cause() {
    let introduction = "\
`rayward status` opens with one of these headlines. The reason is what conditions, events and metrics show; `*` stands for
a verb or a kind. Where several causes share a reason, the words of Kubernetes or Ray tell them apart. Any other reason is
Kubernetes' own, and is shown as it is, with no advice.";
    let sections = CauseKind::ALL.chunk_by(|one, other| one.topic == other.topic).map(|rows| {
        let title = match rows[0].topic {
            CauseTopic::Refusal => "Refused writes".into(),
            CauseTopic::Any => "Any resource".into(),
            topic => format!("{topic:?}s"),
        };
        let lines =
            rows.iter().map(|row| format!("| {} | `{}` | {} |\n", row.headline, row.reasons.join("`, `"), row.advice));
        format!("\n## {title}\n\n| Headline | Reason | Advice |\n|---|---|---|\n{}", String::from_iter(lines))
    });
    expect_file!["../../../docs/reference/causes.md"].assert_eq(&page("Causes", introduction, sections));
}

fn help(command: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_rayward")).args(command).arg("--help").env_clear().output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

#[test]
fn the_reference_lists_every_flag() {
    let overview = help(&[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help");
    let sections = commands.map(|command| format!("\n## rayward {command}\n\n```text\n{}```\n", help(&[command])));
    let introduction = "\
[`rayward run`](#rayward-run) is the operator, and is `/manager` in the image. Its feature gates and environment variables
are listed with it. A bad flag, variable or key stops its start with an error that names it.";
    expect_file!["../../../docs/reference/flags.md"].assert_eq(&page("Commands and flags", introduction, sections));
}
