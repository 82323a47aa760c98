//! Guesses what a misspelt word was meant to be.

/// The known word that differs only by a slip or two, in case, or in its separators.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
    let word = Some(word).filter(|word| word.len() <= 80).map(plain)?;
    let distances = known.into_iter().map(|known| (strsim::osa_distance(&word, &plain(known)), known));
    distances.filter(|(distance, _)| *distance <= (word.len() / 4).min(3)).min().map(|(_, known)| known)
}

/// Advice for a word that is none of the `known`.
pub fn choose(word: &str, known: &[&str]) -> String {
    closest(word, known.iter().copied())
        .map_or_else(|| format!("use one of {}", known.join(", ")), |meant| format!("did you mean {meant}?"))
}
