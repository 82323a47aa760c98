//! A Ray container's own `command` and `args`, which run before Ray starts.
//!
//! KubeRay joins them into shell text, and manifests rely on that: `["pip install x && make"]`. Others mean what
//! Kubernetes does, one argument for each word: `["bash", "-c", "mkdir /a && make"]`. Both work here.

const SHELLS: [&str; 5] = ["sh", "ash", "bash", "dash", "zsh"];
const OPERATORS: [&str; 10] = ["&&", "||", ";", "|", "&", "<", ">", ">>", "2>", "2>&1"];

/// The start of the container's script, and the arguments to put after that script.
pub(super) fn prelude<'a>(words: &[&'a str]) -> (String, Vec<&'a str>) {
    if runs_nothing(&words.join(" ")) {
        return (String::new(), Vec::new());
    }
    let is_text = words.first().is_some_and(|first| first.contains(char::is_whitespace));
    // The first argument is the script's `$0`.
    let mut arguments = vec!["bash"];
    let script_from = words.iter().position(|word| is_script_flag(word)).unwrap_or(words.len());
    let mut write = |(index, word): (usize, &&'a str)| {
        let is_text = is_text || (index < script_from && is_shell_text(index, word));
        if is_text || OPERATORS.contains(word) || is_one_shell_word(word) {
            return (*word).to_owned();
        }
        // As an argument it needs no quoting, whatever the kubelet puts in place of a `$(NAME)`.
        arguments.push(word);
        format!("\"${{{}}}\"", arguments.len() - 1)
    };
    let text = words.iter().enumerate().map(&mut write).collect::<Vec<_>>().join(" ");
    arguments.truncate(if arguments.len() == 1 { 0 } else { arguments.len() });
    // The line break ends a comment, and allows a last `;` or `&`.
    (format!("{{ {text}\n}} || exit; "), arguments)
}

/// Such as the `-c` of Python, the `-lc` of a shell or the `-e` of Perl.
fn is_script_flag(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|flags| flags.ends_with(['c', 'e']) && flags.chars().all(char::is_alphabetic))
}

/// Whether it is the rest of a command line, as in `["pip", "install x"]` or `["cd", "/app && make"]`.
fn is_shell_text(index: usize, word: &str) -> bool {
    let is_subcommand = |first: &str| first.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let follows_program = index == 1 && word.split_once(' ').is_some_and(|(first, _)| is_subcommand(first));
    follows_program || [" && ", " || ", " | ", "; ", "$(", "`"].iter().any(|syntax| word.contains(syntax))
}

/// Whether the shell reads it as one word. It may expand a variable, or be quoted for KubeRay already.
fn is_one_shell_word(word: &str) -> bool {
    let is_quoted = |quote| {
        let inside = word.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote));
        inside.is_some_and(|inside| !inside.contains(quote))
    };
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=.,:/@%~*${}".contains(c);
    is_quoted('\'') || is_quoted('"') || (!word.is_empty() && word.chars().all(is_plain))
}

/// Also true of a shell with options and no script, such as the `/bin/bash -lc` that KubeRay's Python client gives
/// every worker. It can only fail, which KubeRay overlooks.
fn runs_nothing(command: &str) -> bool {
    let mut words = command.split_whitespace();
    let is_shell = |program: &str| program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
    words.next().is_none_or(is_shell) && words.all(|word| word.starts_with('-'))
}
