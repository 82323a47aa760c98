//! The last bytes of a driver's log. Ray can only be asked for lines.

use rayward_core::ray::{RayError, Token};

use crate::exchange::{DELEGATED, Head};

/// For the first guess at how many lines are needed.
const USUAL_LINE: usize = 64;

impl Head<'_> {
    pub async fn log_tail(self, id: &str, bytes: usize) -> Result<String, RayError> {
        let secret = self.endpoint.token.as_ref().map_or("", Token::expose);
        // A token that the limit would cut in two must still be recognised.
        let kept = bytes.saturating_add(secret.len());
        self.within(DELEGATED, async {
            let mut lines = bytes / USUAL_LINE + 1;
            loop {
                let end = self.last_lines(id, lines, kept).await?;
                let is_whole_log = end.split_inclusive(|byte| *byte == b'\n').count() < lines;
                if end.len() >= kept || is_whole_log {
                    return Ok(masked_end(&end, secret, bytes));
                }
                lines = lines.saturating_mul(8);
            }
        })
        .await
    }

    /// Of longer lines, the last `kept` bytes and perhaps some more.
    async fn last_lines(self, id: &str, lines: usize, kept: usize) -> Result<Vec<u8>, RayError> {
        let (mut reader, mut end) = (self.open_log(id, Some(lines)).await?, Vec::new());
        while let Some(piece) = reader.next().await? {
            end.extend_from_slice(&piece);
            if end.len() / 2 > kept {
                end.drain(..end.len() - kept);
            }
        }
        Ok(end)
    }
}

fn masked_end(log: &[u8], secret: &str, bytes: usize) -> String {
    let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
    let start = log.iter().take(3).take_while(is_continuation).count();
    let mut text = String::from_utf8_lossy(&log[start..]).replace(secret, &"*".repeat(secret.len()));
    text.split_off(text.ceil_char_boundary(text.len().saturating_sub(bytes)))
}
