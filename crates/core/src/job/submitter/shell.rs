//! Finds out whether the submitter's shell would run a part of an entrypoint itself.

#[cfg(test)]
mod fuzz;

/// Whether it has an operator or a line break that is not quoted.
pub fn is_compound(entrypoint: &str) -> bool {
    let (mut quote, mut characters) = (None, entrypoint.trim().chars());
    let (mut next_begins_word, mut in_comment) = (true, false);
    while let Some(character) = characters.next() {
        let begins_word = std::mem::replace(&mut next_begins_word, matches!(character, ' ' | '\t'));
        match (quote, character) {
            _ if in_comment && character != '\n' => {}
            (None, '#') if begins_word => in_comment = true,
            (Some(open), close) if open == close => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => next_begins_word = characters.next() == Some('\n') && begins_word,
            (None, '\'' | '"') => quote = Some(character),
            (None, '&' | '|' | ';' | '<' | '>' | '\n') => return true,
            _ => {}
        }
    }
    false
}

/// Whether it is one command that leaves a variable or an operator to Ray's shell, by a backslash.
pub fn is_escaped_for_ray(entrypoint: &str) -> bool {
    !is_compound(entrypoint) && [r"\$", r"\&", r"\|", r"\;", r"\>"].iter().any(|escape| entrypoint.contains(escape))
}
