//! Decodes `{"logs": "…"}` as it arrives, and keeps only its end. Ray has no way to ask for less than the whole log.

use rayward_core::ray::Token;

const OPENING: &[u8] = br#"{"logs":""#;

pub(crate) struct LogTail {
    limit: usize,
    token: Option<Token>,
    text: Vec<u8>,
    state: State,
    /// The first half of a surrogate pair.
    pending: Option<u16>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Opening { matched: usize },
    Text,
    Escape,
    Unicode { digits: u8, unit: u16 },
    Ended,
}

impl LogTail {
    pub fn new(limit: usize, token: Option<Token>) -> Self {
        Self { limit, token, text: Vec::new(), state: State::Opening { matched: 0 }, pending: None }
    }

    /// `None` if this is not a log.
    pub fn feed(&mut self, chunk: &[u8]) -> Option<()> {
        for &byte in chunk {
            self.state = self.step(byte)?;
        }
        // A token that the limit would cut in two must still be recognised.
        let kept = self.limit.saturating_add(self.token.as_ref().map_or(0, |token| token.expose().len()));
        if self.text.len() / 2 > kept {
            self.text.drain(..self.text.len() - kept);
        }
        Some(())
    }

    /// What has been decoded since the last call, for a reader that wants all of it.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.text)
    }

    pub fn has_ended(&self) -> bool {
        self.state == State::Ended
    }

    pub fn finish(self) -> Option<String> {
        let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
        let start = self.text.iter().take(3).take_while(is_continuation).count();
        let mut text = String::from_utf8_lossy(&self.text[start..]).into_owned();
        if let Some(secret) = self.token.as_ref().map(Token::expose).filter(|secret| !secret.is_empty()) {
            text = text.replace(secret, &"*".repeat(secret.len()));
        }
        let cut = text.ceil_char_boundary(text.len().saturating_sub(self.limit));
        self.has_ended().then(|| text.split_off(cut))
    }

    fn step(&mut self, byte: u8) -> Option<State> {
        match (self.state, byte) {
            (State::Text, b'\\') => Some(State::Escape),
            (State::Text, b'"') => {
                self.drop_pending();
                Some(State::Ended)
            }
            (State::Text, _) => Some(self.push(byte)),
            (State::Escape, b'u') => Some(State::Unicode { digits: 0, unit: 0 }),
            (State::Escape, _) => Some(self.push(unescape(byte)?)),
            (State::Unicode { digits, unit }, _) => {
                let unit = unit << 4 | u16::try_from(char::from(byte).to_digit(16)?).ok()?;
                Some(if digits < 3 { State::Unicode { digits: digits + 1, unit } } else { self.push_unit(unit) })
            }
            (State::Opening { matched }, _) if OPENING.get(matched) == Some(&byte) => {
                Some(if matched + 1 == OPENING.len() { State::Text } else { State::Opening { matched: matched + 1 } })
            }
            (State::Opening { .. }, _) => byte.is_ascii_whitespace().then_some(self.state),
            (State::Ended, _) => Some(State::Ended),
        }
    }

    fn push(&mut self, byte: u8) -> State {
        self.drop_pending();
        self.text.push(byte);
        State::Text
    }

    fn push_unit(&mut self, unit: u16) -> State {
        if (0xd800..0xdc00).contains(&unit) {
            self.drop_pending();
            self.pending = Some(unit);
        } else {
            for decoded in char::decode_utf16(self.pending.take().into_iter().chain([unit])) {
                self.push_char(decoded.unwrap_or(char::REPLACEMENT_CHARACTER));
            }
        }
        State::Text
    }

    fn drop_pending(&mut self) {
        if self.pending.take().is_some() {
            self.push_char(char::REPLACEMENT_CHARACTER);
        }
    }

    fn push_char(&mut self, character: char) {
        self.text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

fn unescape(byte: u8) -> Option<u8> {
    match byte {
        b'"' | b'\\' | b'/' => Some(byte),
        b'b' => Some(0x08),
        b'f' => Some(0x0c),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail(json: &[u8], limit: usize, chunk: usize) -> Option<String> {
        let mut tail = LogTail::new(limit, None);
        json.chunks(chunk).try_for_each(|chunk| tail.feed(chunk))?;
        tail.finish()
    }

    /// As `json.dumps`, which escapes all that is not ASCII.
    fn python_json(log: &str) -> String {
        let json = serde_json::json!({"logs": log}).to_string().replacen(':', ": ", 1);
        let escape = |unit: u16| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
        json.encode_utf16().map(escape).collect()
    }

    #[test]
    fn any_log_in_any_chunks_gives_its_end() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = ['a', 'u', ' ', '\n', '\t', '\u{1b}', '"', '\\', '/', '}', 'é', '語', '😀'];
        for _ in 0..2000 {
            let log: String = (0..random.usize(..80)).map(|_| random.choice(alphabet).unwrap()).collect();
            let (limit, chunk) = (random.usize(..60), random.usize(1..20));
            let expected = &log[log.ceil_char_boundary(log.len().saturating_sub(limit))..];
            for json in [python_json(&log), serde_json::json!({"logs": log}).to_string()] {
                assert_eq!(tail(json.as_bytes(), limit, chunk).as_deref(), Some(expected), "{json}");
            }
        }
    }

    #[test]
    fn mangled_replies_never_exceed_the_limit() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let mut json = python_json("é😀\n\"😀 and some more").into_bytes();
            let at = random.usize(..json.len());
            json[at] = random.u8(..);
            assert!(tail(&json, 9, random.usize(1..9)).is_none_or(|text| text.len() <= 9));
        }
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        let text = tail(br#"{"logs": "\ud83dx\udcff\ud83d"}"#, 99, 1);
        assert_eq!(text.as_deref(), Some("\u{fffd}x\u{fffd}\u{fffd}"));
    }

    #[test]
    fn what_is_not_a_whole_log_is_refused() {
        for json in
            ["", "<html>", r#"{"logs": null}"#, r#"{"logs": "cut"#, r#"{"logs": "\x"}"#, r#"{"logs": "\u12g4"}"#]
        {
            assert_eq!(tail(json.as_bytes(), 99, 3), None, "{json}");
        }
    }

    #[test]
    fn memory_does_not_grow_with_the_log() {
        let mut tail = LogTail::new(100, None);
        tail.feed(OPENING).unwrap();
        for _ in 0..1000 {
            tail.feed(&[b'x'; 1000]).unwrap();
        }
        assert!(tail.text.capacity() < 4096);
    }
}
