//! The report for a person: what is wrong first, and the verdict last, where the eye lands.

use serde_json::json;

use crate::doctor::report::{Finding, Holdings, MissingRule, Remark, Report, Severity, Verdict};
use crate::text::wrap;
use crate::{Line, Tone, words};

const INDENT: &str = "  ";
const TOPIC_WIDTH: usize = 15;

pub fn lines(report: &Report, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for group in report.findings.chunk_by(|one, other| (one.severity, &one.object) == (other.severity, &other.object)) {
        lines.push(heading(&group[0]));
        lines.extend(group.iter().flat_map(|finding| body(finding, width)));
        lines.push(Line::default());
    }
    for (title, remarks) in [("Not checked", &report.unchecked), ("Checked", &report.checked)] {
        if !remarks.is_empty() {
            lines.push(Tone::Bold.of(title));
            lines.extend(remarks.iter().flat_map(|it| remark(it, width)));
            lines.push(Line::default());
        }
    }
    lines.push(verdict(report));
    lines
}

fn heading(finding: &Finding) -> Line {
    let label = match finding.severity {
        Severity::Error => Tone::Bad.of("ERROR"),
        Severity::Warning => Tone::Warning.of("WARNING"),
        Severity::Note => Tone::Dim.of("NOTE"),
    };
    label.then(" ").with(Tone::Bold, finding.object.to_string())
}

fn body(finding: &Finding, width: usize) -> Vec<Line> {
    let holds = finding.holds.map(|holds| format!(" [holds {}]", holdings(holds))).unwrap_or_default();
    let text = wrap(&format!("{}: {}{holds}", finding.check, finding.message), width.saturating_sub(4));
    let mut lines: Vec<Line> =
        text.iter().enumerate().map(|(at, text)| Line::from(INDENT.repeat(at.min(1) + 1)).then(text)).collect();
    if !finding.remedy.is_empty() {
        // On one line, so that a command can be copied.
        lines.push(Line::from("    -> ").with(Tone::Accent, &finding.remedy));
    }
    lines.extend(finding.rules.iter().flat_map(rule).map(|line| Line::from("    ").then(line)));
    lines
}

fn rule(rule: &MissingRule) -> [Line; 4] {
    let list = |items: &[String]| json!(items).to_string().replace(',', ", ");
    [
        Tone::Dim.of(format!("# Without it, {}.", rule.cost)),
        format!("- apiGroups: {}", list(&rule.api_groups)).into(),
        format!("  resources: {}", list(&rule.resources)).into(),
        format!("  verbs: {}", list(&rule.verbs)).into(),
    ]
}

fn remark(remark: &Remark, width: usize) -> impl Iterator<Item = Line> {
    let text = wrap(&remark.message, width.saturating_sub(TOPIC_WIDTH)).into_iter().enumerate();
    text.map(|(at, text)| {
        Line::from(INDENT).then(if at == 0 { remark.topic } else { "" }).padded(TOPIC_WIDTH).then(text)
    })
}

fn holdings(Holdings { pods, gpus }: Holdings) -> String {
    let pods = words::count(pods, "pod");
    if gpus == 0 { pods } else { format!("{pods} and {}", words::count(gpus, "GPU")) }
}

fn verdict(report: &Report) -> Line {
    let count =
        |severity, noun| words::count(report.findings.iter().filter(|it| it.severity == severity).count(), noun);
    let mut line = match (report.verdict, report.hand_back) {
        (Verdict::Clear, false) => Tone::Good.of("Nothing stands in Rayward's way."),
        (Verdict::Clear, true) => Tone::Good.of("Nothing stands in the way of handing back."),
        (Verdict::Incomplete, _) => Tone::Warning.of("Nothing was found, but not everything could be checked."),
        (Verdict::Findings, _) => {
            Tone::Bold.of(format!("{} and {}.", count(Severity::Error, "error"), count(Severity::Warning, "warning")))
        }
    };
    let leaks = report.findings.iter().filter(|it| it.check == "leak" && it.severity != Severity::Note);
    if let Some(total) = leaks.filter_map(|leak| leak.holds).reduce(Holdings::plus) {
        line = line.then(format!(" Leaked clusters hold {}.", holdings(total)));
    }
    line
}
