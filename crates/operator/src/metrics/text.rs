//! Prometheus's text format.

use std::fmt::{Display, Write};

use rayward_engine::metrics::Histogram;

type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
pub(crate) struct Text(pub String);

/// One metric. All its samples must be written before the next begins.
pub(super) struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
}

impl Text {
    pub(super) fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "gauge", help)
    }

    pub(super) fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "counter", help)
    }

    pub(super) fn histogram<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "histogram", help)
    }

    fn family<'a>(&'a mut self, name: &'a str, kind: &str, help: &str) -> Family<'a> {
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
        Family { text: &mut self.0, name }
    }
}

impl Family<'_> {
    pub fn sample(&mut self, labels: Labels, value: impl Display) {
        self.line("", labels, &[], value);
    }

    /// With labels that a whole resource shares, and some more.
    pub fn sample_of(&mut self, shared: Labels, own: Labels, value: impl Display) {
        self.line("", shared, own, value);
    }

    pub fn distribution(&mut self, labels: Labels, histogram: &Histogram) {
        for (bound, count) in histogram.buckets() {
            let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
            self.line("_bucket", labels, &[("le", &bound)], count);
        }
        self.line("_sum", labels, &[], histogram.sum());
        self.line("_count", labels, &[], histogram.count());
    }

    fn line(&mut self, suffix: &str, first: Labels, more: Labels, value: impl Display) {
        self.text.extend([self.name, suffix]);
        let mut joint = "{";
        for (label, value) in first.iter().chain(more) {
            self.text.extend([std::mem::replace(&mut joint, ","), label, "=\""]);
            match value.contains(['\\', '"', '\n']) {
                true => self.text.push_str(&value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")),
                false => self.text.push_str(value),
            }
            self.text.push('"');
        }
        let _ = writeln!(self.text, "{} {value}", if joint == "," { "}" } else { "" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_labels_value_cannot_leave_its_quotes() {
        let mut text = Text::default();
        let mut family = text.gauge("up", "Help.");
        family.sample(&[], 1);
        family.sample(&[("a", "\"} 1\n\\"), ("b", "")], 0.5);
        assert_eq!(text.0.lines().skip(2).collect::<Vec<_>>(), ["up 1", r#"up{a="\"} 1\n\\",b=""} 0.5"#]);
    }
}
