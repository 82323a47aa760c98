//! Hashes and generated names. Hashes are stored in objects, so their bytes must never change between releases.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// The first 64 bits of the SHA-256 of `parts`, each followed by a zero byte.
pub fn of(parts: &[&[u8]]) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize().iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}

/// Of compact JSON with sorted keys.
pub fn of_json(value: &Value) -> u64 {
    of(&[&serde_json::to_vec(value).unwrap_or_default()])
}

/// The alphabet that Kubernetes uses for generated names.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

pub fn is_suffix(text: &str) -> bool {
    text.len() == 5 && text.bytes().all(|byte| ALPHABET.contains(&byte))
}

/// Five characters for a generated name.
pub fn suffix(seed: u64, purpose: &str) -> String {
    let base = ALPHABET.len() as u64;
    let hash = of(&[&seed.to_be_bytes(), purpose.as_bytes()]);
    (0..5).map(|place| char::from(ALPHABET[(hash / base.pow(place) % base) as usize])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_hashes_keep_their_bytes() {
        // printf '{"a":1,"b":2}\0' | sha256sum
        assert_eq!(of_json(&serde_json::json!({"b": 2, "a": 1})), 0xd364_c921_2e17_44db);
    }

    #[test]
    fn a_suffix_depends_on_seed_and_purpose() {
        assert_eq!(suffix(1, "head").len(), 5);
        assert_ne!(suffix(1, "head"), suffix(2, "head"));
        assert_ne!(suffix(1, "head"), suffix(1, "worker"));
    }
}
