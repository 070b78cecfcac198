//! From the bytes of a file to a source text.

use super::{Code, Diagnostic, Source};

impl Source {
    /// Decodes a file's bytes: UTF-8, or UTF-16 with a byte order mark.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Source, Diagnostic> {
        let refuse = |cause: &str| {
            Diagnostic::new(Code::Encoding, format!("{name} {cause}"))
                .hint("save it as UTF-8 text".to_owned())
        };
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if text.contains('\0') {
            return Err(refuse("holds NUL bytes: it is binary, UTF-32, or UTF-16 without a byte order mark"));
        } else if is_malformed && encoding == encoding_rs::UTF_8 {
            let (valid, rest) = bytes.split_at(encoding_rs::Encoding::utf8_valid_up_to(bytes));
            let line = valid.split(|&byte| byte == b'\n').count();
            return Err(refuse(&format!("is not UTF-8: line {line} holds the byte {:#04x}", rest[0])));
        } else if is_malformed {
            return Err(refuse("is not valid UTF-16"));
        }
        Ok(Source::new(name, &text))
    }
}
