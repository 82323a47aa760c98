//! Warns of the parts of a job that the submitter's shell takes for itself.

#[cfg(test)]
mod fuzz;

use rayward_api::{RayJobSpec, SubmissionMode};

use super::template;
use crate::options::{Entrypoint, Options};
use crate::pass::Event;
use crate::text;

pub fn shell_warning(spec: &RayJobSpec, options: &Options) -> Option<Event> {
    let has_shell = match spec.submission_mode {
        SubmissionMode::K8sJob => !template::has_own_command(spec),
        SubmissionMode::Sidecar => true,
        SubmissionMode::Http | SubmissionMode::Interactive => false,
    };
    if !has_shell || options.entrypoint == Entrypoint::Verbatim {
        return None;
    }
    let expands = |text: &str| text.contains(['$', '`']);
    let scan = Scan::of(spec.entrypoint.trim());
    let findings = [
        scan.rest.map(|rest| {
            format!("this part of the entrypoint runs in the submitter, not in Ray: {:?}", text::head(rest, 200))
        }),
        scan.expands.then(|| "the submitter's shell expands the $ or backticks in the entrypoint".to_owned()),
        expands(&spec.runtime_env_yaml)
            .then(|| "the submitter's shell expands the $ or backticks in runtimeEnvYAML".to_owned()),
        spec.metadata
            .iter()
            .any(|(key, value)| expands(key) || expands(value))
            .then(|| "the submitter's shell expands the $ or backticks in metadata".to_owned()),
    ];
    let findings: Vec<String> = findings.into_iter().flatten().collect();
    (!findings.is_empty()).then(|| {
        let note = format!(
            "{}. Set the annotation rayward/entrypoint: Verbatim to send it to Ray as written",
            findings.join("; ")
        );
        Event::warning("EntrypointRunsInSubmitter", note)
    })
}

pub fn is_compound(entrypoint: &str) -> bool {
    Scan::of(entrypoint.trim()).rest.is_some()
}

#[derive(Debug, Default, PartialEq)]
struct Scan<'a> {
    /// From the first operator or line break that is not quoted.
    rest: Option<&'a str>,
    expands: bool,
}

impl<'a> Scan<'a> {
    fn of(command: &'a str) -> Self {
        let (mut scan, mut quote, mut characters) = (Self::default(), None, command.char_indices());
        let (mut next_begins_word, mut in_comment) = (true, false);
        while let Some((at, character)) = characters.next() {
            let begins_word = std::mem::replace(&mut next_begins_word, matches!(character, ' ' | '\t'));
            match (quote, character) {
                _ if in_comment && character != '\n' => {}
                (None, '#') if begins_word => in_comment = true,
                (Some(open), close) if open == close => quote = None,
                (Some('\''), _) => {}
                (_, '\\') => next_begins_word = characters.next().is_some_and(|(_, it)| it == '\n') && begins_word,
                (_, '$' | '`') => scan.expands = true,
                (None, '\'' | '"') => quote = Some(character),
                (None, '&' | '|' | ';' | '<' | '>' | '\n') => {
                    return Self { rest: Some(command[at..].trim_start()), ..scan };
                }
                _ => {}
            }
        }
        scan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_shell_would_take_is_found() {
        for (command, rest, expands) in [
            ("python a.py --x 1", None, false),
            ("python a.py && python b.py", Some("&& python b.py"), false),
            ("python a.py | tee log", Some("| tee log"), false),
            ("python a.py\npython b.py", Some("python b.py"), false),
            ("python a.py \\\n  --x 1", None, false),
            (r#"python -c "import a; a.b('\"')""#, None, false),
            ("bash -c 'a && echo $HOME'", None, false),
            (r#"echo "$HOME"; b"#, Some("; b"), true),
            (r"echo \$HOME", None, false),
            ("python a.py # costs $5; worth it", None, false),
            ("python a.py # it's first\npython b.py", Some("python b.py"), false),
        ] {
            assert_eq!(Scan::of(command), Scan { rest, expands }, "{command}");
        }
    }
}
